import { useState } from "preact/hooks";
import { Button } from "@/ui/Button";
import { CopyField } from "@/ui/components";
import { CLIENT_HINTS, type ClientName, formatConfiguration } from "./mcpClients";

export function ClientPicker({
  client,
  onSelect,
}: {
  client: ClientName;
  onSelect: (client: ClientName) => void;
}) {
  return (
    <div class="row">
      {(Object.keys(CLIENT_HINTS) as ClientName[]).map((name) => (
        <Button key={name} small kind="quiet" pressed={name === client} onClick={() => onSelect(name)}>
          {name}
        </Button>
      ))}
    </div>
  );
}

/** Lets the user copy the configuration that makes an MCP client run `command`. */
export function ClientConfiguration({ command }: { command: string[] }) {
  const [client, setClient] = useState<ClientName>("Claude Code");
  return (
    <>
      <ClientPicker client={client} onSelect={setClient} />
      <CopyField label="client configuration" value={formatConfiguration(client, command)} rows={5} />
      <small class="muted">{CLIENT_HINTS[client]}</small>
    </>
  );
}
