import { Play } from "lucide-preact";
import { activePanel, Button, type Feature, type Story } from "@/studio";
import { Endings } from "./Endings";
import { Playthrough } from "./Playthrough";
import { getPlayState } from "./state";
import "./play.css";

function showPlayPanel(story: Story, mode: "play" | "endings"): void {
  getPlayState(story).mode.value = mode;
  activePanel.value = "play";
}

function PlayPanel({ story }: { story: Story }) {
  const isPlaying = getPlayState(story).mode.value === "play";
  return (
    <div class="stack play">
      <div class="row modes">
        <Button small pressed={isPlaying} onClick={() => showPlayPanel(story, "play")}>
          Playthrough
        </Button>
        <Button small pressed={!isPlaying} onClick={() => showPlayPanel(story, "endings")}>
          Autoplay
        </Button>
      </div>
      {isPlaying ? <Playthrough story={story} /> : <Endings story={story} />}
    </div>
  );
}

export default {
  panels: [{ id: "play", title: "Play", icon: Play, View: PlayPanel }],
  getCommands: (story) =>
    story
      ? [
          { title: "Play the story", run: () => showPlayPanel(story, "play") },
          { title: "Autoplay: find every ending", run: () => showPlayPanel(story, "endings") },
        ]
      : [],
} satisfies Feature;
