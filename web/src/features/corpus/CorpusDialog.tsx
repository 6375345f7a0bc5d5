import { useEffect, useState } from "preact/hooks";
import { Button, Dialog, FormError, type Story, showDialog, toErrorInfo } from "@/studio";
import { chooseCorpus, getCorpusOrigin } from "./choice";

function CorpusDialog({ story, close }: { story: Story; close: () => void }) {
  const [source, setSource] = useState("");
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState("");
  const [closeController] = useState(() => new AbortController());
  useEffect(() => () => closeController.abort(), []);
  const standardAddress = getCorpusOrigin(story)?.standard_address;
  const loadCorpus = async (newSource: string | null) => {
    if (busy) return;
    setBusy(true);
    setError("");
    try {
      await chooseCorpus(story, newSource, closeController.signal);
      close();
    } catch (cause) {
      setError(`${toErrorInfo(cause).message} The corpus in use has not changed.`);
      setBusy(false);
    }
  };
  const handleSubmit = (event: Event) => {
    event.preventDefault();
    void loadCorpus(source.trim());
  };
  return (
    <Dialog title="Load another corpus" close={close}>
      <form class="stack" onSubmit={handleSubmit}>
        <p class="muted">
          Give a folder, a corpus.toml, a corpus.json or a .tar.gz, by its path or its address. It will serve
          all your stories here, and your guests.
        </p>
        <label class="field">
          Path or address
          <input
            required
            pattern=".*\S.*"
            spellcheck={false}
            value={source}
            onInput={(event) => setSource(event.currentTarget.value)}
          />
        </label>
        {standardAddress && (
          <div>
            <button type="button" class="link" onClick={() => setSource(standardAddress)}>
              Fill in the public standard corpus
            </button>
          </div>
        )}
        <FormError text={error} />
        <div class="row end">
          {busy && <span class="spinner" role="status" aria-label="Loading the corpus" />}
          <Button onClick={() => loadCorpus(null)}>Use the default</Button>
          <Button kind="primary" type="submit">
            Load
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

export function showCorpusDialog(story: Story): void {
  void showDialog(({ close }) => <CorpusDialog story={story} close={close} />);
}
