import { effect } from "@preact/signals";
import { Bot, Unplug } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { isOwner, loadLocalAgents, localAgents } from "@/relay/localAgents";
import { Button, type Command, type Feature, type Story } from "@/studio";
import { syncBackgroundEngines } from "./backgroundEngines";
import { showSettings } from "./Settings";
import "./local.css";

const POLL_MS = 1000;

/** The number of stories open in this tab. While one is, the relay pushes changes and polling is skipped. */
let subscribedStoryCount = 0;
// Errors are ignored: the next poll retries, and the page already shows when the relay is unreachable.
const refreshLocalAgents = () => loadLocalAgents().catch(() => {});

effect(() => syncBackgroundEngines(localAgents.value?.engines_wanted ?? []));

function AgentIndicator() {
  const isOwnerTab = isOwner();
  const { available, reach, problem, clients = [] } = localAgents.value ?? {};
  useEffect(() => {
    if (!isOwnerTab) return;
    const pollUnlessSubscribed = () => subscribedStoryCount || refreshLocalAgents();
    pollUnlessSubscribed();
    addEventListener("focus", pollUnlessSubscribed);
    const timer = reach ? setInterval(pollUnlessSubscribed, POLL_MS) : undefined;
    return () => {
      removeEventListener("focus", pollUnlessSubscribed);
      clearInterval(timer);
    };
  }, [isOwnerTab, reach]);

  const [first] = clients;
  if (!available || !(problem || first)) return null;
  const subject = clients.length > 1 ? `${clients.length} agents are` : `${first?.name} ${first?.version} is`;
  return (
    <span class={problem ? "local-mark broken" : "local-mark"}>
      <Button
        kind="quiet"
        icon={problem ? Unplug : Bot}
        label={problem ? "Agents cannot reach this app" : `${subject} connected`}
        onClick={() => void showSettings()}
      />
    </span>
  );
}

/** Reports to the relay when this story last got the focus, and again after each reconnection. */
function watchStory({ isHost, room }: Story) {
  if (!isHost || !isOwner()) return;
  let focusedAt = performance.now();
  const reportFocus = () =>
    room.request("focus", { seconds_ago: (performance.now() - focusedAt) / 1000 }).catch(() => {});
  const handleFocus = () => {
    focusedAt = performance.now();
    void reportFocus();
  };
  subscribedStoryCount++;
  addEventListener("focus", handleFocus);
  const cleanups = [
    room.online.subscribe((online) => online && reportFocus()),
    room.onChanged("local_agents", refreshLocalAgents),
    room.on("changed", ({ topic }) => topic === "activity" && refreshLocalAgents()),
  ];
  return () => {
    subscribedStoryCount--;
    removeEventListener("focus", handleFocus);
    for (const cleanup of cleanups) cleanup();
  };
}

function getCommands(): Command[] {
  const manual: Command = { title: "Manual", menu: "account", run: () => window.open("/manual") };
  return isOwner() ? [{ title: "Settings → Agents", menu: "account", run: showSettings }, manual] : [manual];
}

export default { onOpen: watchStory, getCommands, appBar: [AgentIndicator] } satisfies Feature;
