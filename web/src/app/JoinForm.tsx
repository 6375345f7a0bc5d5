import { useSignal } from "@preact/signals";
import { Button } from "@/ui/Button";
import { FormError } from "@/ui/components";
import { Notice } from "./Notice";

export function JoinForm(props: { name: string; error?: string; onJoin: (name: string) => void }) {
  const name = useSignal(props.name);
  const handleSubmit = (event: Event) => {
    event.preventDefault();
    props.onJoin(name.value.trim());
  };
  return (
    <Notice title="Join the writing room">
      <p class="muted">
        You have been invited to a live story. The others will see this name at your cursor.
      </p>
      <form class="stack" onSubmit={handleSubmit}>
        <label class="field">
          Your name
          <input
            ref={(input) => input?.focus()}
            required
            pattern=".*\S.*"
            maxLength={60}
            autocomplete="nickname"
            value={name}
            onInput={(event) => {
              name.value = event.currentTarget.value;
            }}
          />
        </label>
        <FormError text={props.error} />
        <Button kind="primary" type="submit">
          Join
        </Button>
      </form>
    </Notice>
  );
}
