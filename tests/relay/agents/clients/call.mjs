// Lists the tools and edits the story with an official TypeScript client. Prints what it saw.
const [kind, url, text] = process.argv.slice(2);
const info = { name: "typescript", version: "1" };

async function connect() {
  if (kind === "v1") {
    const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
    const http = await import("@modelcontextprotocol/sdk/client/streamableHttp.js");
    return [new Client(info), new http.StreamableHTTPClientTransport(new URL(url))];
  }
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client(info, { versionNegotiation: { mode: "auto" } });
  return [client, new StreamableHTTPClientTransport(new URL(url))];
}

const [client, transport] = await connect();
await client.connect(transport);
const { tools } = await client.listTools();
await client.callTool({ name: "trl_insert", arguments: { text } });
const read = await client.callTool({ name: "trl_read_document", arguments: {} });
console.log(JSON.stringify({ protocol: transport.protocolVersion, tools: tools.length, text: read.content[0].text }));
await client.close();
