import { fromBase64 } from "lib0/buffer";
import { useMemo, useState } from "preact/hooks";
import type { FileContent } from "@/generated/protocol";
import { toErrorInfo } from "@/relay/errors";
import { callApi } from "@/relay/http";
import { Button } from "@/ui/Button";
import { FormError } from "@/ui/components";
import { Dialog, showDialog } from "@/ui/Dialog";

/** Labels of the WHATWG Encoding Standard, which both TextDecoder and the relay follow. */
const ENCODINGS = {
  "windows-1252": "Western European (Windows-1252, Latin-1)",
  "iso-8859-15": "Western European (ISO-8859-15)",
  macintosh: "Western European (Mac Roman)",
  "windows-1250": "Central European (Windows-1250)",
  "iso-8859-2": "Central European (ISO-8859-2)",
  "windows-1257": "Baltic (Windows-1257)",
  "windows-1251": "Cyrillic (Windows-1251)",
  "koi8-r": "Cyrillic (KOI8-R)",
  "koi8-u": "Cyrillic (KOI8-U)",
  ibm866: "Cyrillic (IBM866)",
  "windows-1253": "Greek (Windows-1253)",
  "windows-1254": "Turkish (Windows-1254)",
  "windows-1255": "Hebrew (Windows-1255)",
  "windows-1256": "Arabic (Windows-1256)",
  "windows-874": "Thai (Windows-874)",
  "windows-1258": "Vietnamese (Windows-1258)",
  gb18030: "Simplified Chinese (GB18030, GBK)",
  big5: "Traditional Chinese (Big5)",
  shift_jis: "Japanese (Shift JIS)",
  "euc-jp": "Japanese (EUC-JP)",
  "euc-kr": "Korean (EUC-KR)",
};
const PREVIEW_LINE_COUNT = 8;
const PREVIEW_LINE_LENGTH = 200;

/** Returns the first lines that depend on `encoding`, with their numbers. */
function buildPreview(bytes: Uint8Array, encoding: string): string {
  const lines = new TextDecoder(encoding).decode(bytes).split(/\r\n?|\n/);
  return [...lines.entries()]
    .filter(([, line]) => /\P{ASCII}/u.test(line))
    .slice(0, PREVIEW_LINE_COUNT)
    .map(([index, line]) => `${index + 1}: ${line.trim().slice(0, PREVIEW_LINE_LENGTH)}`)
    .join("\n");
}

export async function fetchFileBytes(file: string): Promise<Uint8Array> {
  const query = new URLSearchParams({ content: file });
  return fromBase64((await callApi<FileContent>("GET", `/api/files?${query}`)).content_base64);
}

/** Prompts for the encoding of `bytes`, with a preview. If `submit` throws, the dialog shows the error. */
export function promptForEncoding<Result>(
  name: string,
  bytes: Uint8Array,
  submit: (encoding: string) => Promise<Result>,
): Promise<Result | undefined> {
  return showDialog<Result>(({ close }) => {
    const [encoding, setEncoding] = useState("");
    const [error, setError] = useState("");
    const preview = useMemo(() => buildPreview(bytes, encoding || "utf-8"), [encoding]);
    const confirmEncoding = () =>
      submit(encoding).then(close, (cause) => setError(toErrorInfo(cause).message));
    const actions = (
      <>
        <Button onClick={() => close()}>Cancel</Button>
        <Button kind="primary" disabled={!encoding} onClick={confirmEncoding}>
          Use this encoding
        </Button>
      </>
    );
    return (
      <Dialog title={`Encoding of ${name}`} close={close} actions={actions}>
        <p class="muted">
          The file is not UTF-8, and does not say what it is. Choose the encoding in which these lines read
          correctly. The file is saved in it from then on.
        </p>
        <label class="field">
          Encoding
          <select
            value={encoding}
            onChange={(event) => {
              setEncoding(event.currentTarget.value);
              setError("");
            }}
          >
            <option value="" disabled>
              Choose…
            </option>
            {Object.entries(ENCODINGS).map(([label, title]) => (
              <option key={label} value={label}>
                {title}
              </option>
            ))}
          </select>
        </label>
        <section aria-label="Preview" aria-live="polite">
          <pre class="code-block">{preview}</pre>
        </section>
        <FormError text={error} />
      </Dialog>
    );
  });
}
