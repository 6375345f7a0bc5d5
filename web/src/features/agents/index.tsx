import { Sparkles } from "lucide-preact";
import { getAvailableAgents } from "@/story/live";
import { Button, type Command, type Feature, identity, type Story } from "@/studio";
import { showAgentsDialog } from "./AgentsDialog";
import { Connections } from "./Connections";
import { showTaskDialog } from "./TaskDialog";
import { TaskList } from "./TaskList";
import { getAgentTaskState, isTaskOpen } from "./tasks";
import "./agents.css";

function AskButton({ story }: { story: Story }) {
  if (!getAvailableAgents(story).length) return null;
  return (
    <Button label="Ask agent" onClick={() => showTaskDialog(story)}>
      <span>
        ✨<span class="ask-label"> Ask agent</span>
      </span>
    </Button>
  );
}

function getCommands(story: Story | null): Command[] {
  const manageCommand: Command = { title: "Web agents…", run: showAgentsDialog, menu: "account" };
  return [
    ...(identity.value?.account ? [manageCommand] : []),
    ...(story?.isHost ? [{ title: "Ask agent…", run: () => showTaskDialog(story), key: "Mod-j" }] : []),
  ];
}

export default {
  onOpen: (story) => story.isHost && getAgentTaskState(story).subscribe(),
  getCommands,
  toolbar: [AskButton],
  liveSections: [Connections],
  panels: [
    {
      id: "requests",
      title: "Requests",
      icon: Sparkles,
      View: TaskList,
      isAvailable: (story) =>
        getAvailableAgents(story).length > 0 || getAgentTaskState(story).tasks.value.length > 0,
      getBadgeCount: (story) => getAgentTaskState(story).tasks.value.filter(isTaskOpen).length,
    },
  ],
} satisfies Feature;
