import { discardRecoveredText, type RecoveredText, recoveredTexts } from "@/story/recoveredTexts";
import { Banner } from "@/ui/Banner";
import { Button } from "@/ui/Button";
import { confirmAction } from "@/ui/Dialog";
import { copyText, downloadText } from "@/ui/transfer";

export function RecoveredTextActions({ recovered }: { recovered: RecoveredText }) {
  const confirmDiscard = async () => {
    const warning = "This browser holds the only copy of that typing.";
    if (await confirmAction("Discard the kept text?", warning, "Discard")) discardRecoveredText(recovered);
  };
  return (
    <>
      <Button small onClick={() => copyText(recovered.text)}>
        Copy
      </Button>
      <Button small onClick={() => downloadText(recovered.copy.name, recovered.text)}>
        Download
      </Button>
      <Button small kind="quiet" onClick={confirmDiscard}>
        Discard…
      </Button>
    </>
  );
}

/** Offers each recovered text for copying or download, on pages that have no open story. */
export function RecoveredTextBanners() {
  return (
    <>
      {recoveredTexts.value.map((recovered) => (
        <Banner
          key={recovered.copy.id}
          tone="warning"
          actions={<RecoveredTextActions recovered={recovered} />}
        >
          This browser kept your copy of <b>{recovered.copy.name}</b>, with typing that the file may lack.
        </Banner>
      ))}
    </>
  );
}
