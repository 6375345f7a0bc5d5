import { useSignal } from "@preact/signals";
import { RotateCcw, Timer, Undo2 } from "lucide-preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Move, PlayResult } from "@/generated/engine";
import { AnalysisView } from "@/panels/components";
import { type Analysis, Banner, Button, Message, type Story, Switch, watchAnalysis } from "@/studio";
import { Stats } from "./Stats";
import { getPlayState, isInitialMove } from "./state";
import { PendingPayoff, Transcript } from "./Transcript";

interface QuestionCardProps {
  state: PlayResult;
  onMovesChange: (moves: Move[]) => void;
}

/** Shows the pending question or the ending. It replaces the previous card and takes over its focus. */
function QuestionCard({ state: { question, moves, ending, owed }, onMovesChange }: QuestionCardProps) {
  const card = useRef<HTMLFieldSetElement>(null);
  const choiceCount = moves.filter((move) => move.choice !== undefined).length;
  useLayoutEffect(() => {
    card.current?.scrollIntoView({ block: "nearest" });
    if (choiceCount && document.activeElement === document.body) card.current?.focus({ preventScroll: true });
  }, [choiceCount]);
  const title = question?.text ?? (ending ? `The end: ${ending}` : "The end");
  return (
    <fieldset class="card stack turn" key={choiceCount} ref={card} tabIndex={-1} aria-label={title}>
      <strong>{title}</strong>
      {question?.options.map((choice, index, { length }) => {
        const isTimeoutOption = question.kind === "fork" && index === length - 1;
        return (
          <Button
            key={choice}
            icon={isTimeoutOption ? Timer : undefined}
            onClick={() => onMovesChange([...moves, { at: question.id, choice }])}
          >
            {isTimeoutOption && question.duration ? `${choice} (${question.duration} s)` : choice}
          </Button>
        );
      })}
      {owed.map((payoff, index) => (
        <p key={index}>
          Still owed: <PendingPayoff payoff={payoff} />
        </p>
      ))}
      {!question && !choiceCount && (
        <p class="muted">
          <Message text="Nothing asked for a choice. A `prompt`, a `fork` or a named ambiguity makes a story branch." />
        </p>
      )}
    </fieldset>
  );
}

export function Playthrough({ story }: { story: Story }) {
  const { moves } = getPlayState(story);
  const showMechanics = useSignal(false);
  // The previous answer remains while the next one loads, so that the transcript does not flicker.
  const [analysis, setAnalysis] = useState<Analysis<PlayResult>>({});
  useEffect(() => {
    const handleAnalysis = (next: Analysis<PlayResult>) =>
      setAnalysis((previous) => ({ ...next, answer: next.answer ?? previous.answer }));
    return watchAnalysis(story, "play", handleAnalysis, { args: { moves: moves.value, whole: true } });
  }, [story, moves.value]);
  const onMovesChange = (next: Move[]) => {
    moves.value = next;
  };
  return (
    <AnalysisView analysis={analysis}>
      {(state, revision) => (
        <>
          <Transcript
            story={story}
            revision={revision}
            lines={state.lines}
            showMechanics={showMechanics.value}
          />
          {state.notes.map((note) => (
            <Banner key={note} tone="warning">
              <Message text={note} />
            </Banner>
          ))}
          <QuestionCard state={state} onMovesChange={onMovesChange} />
          <div class="row">
            <Button
              small
              icon={Undo2}
              disabled={!state.moves.length}
              onClick={() => onMovesChange(state.moves.slice(0, -1))}
            >
              Back
            </Button>
            <Button
              small
              icon={RotateCcw}
              disabled={moves.value.every(isInitialMove)}
              onClick={() => onMovesChange(moves.value.filter(isInitialMove))}
            >
              Restart
            </Button>
          </div>
          <Switch
            label="Show facts and rules"
            on={showMechanics.value}
            onChange={(on) => {
              showMechanics.value = on;
            }}
          />
          <Stats state={state} onMovesChange={onMovesChange} />
        </>
      )}
    </AnalysisView>
  );
}
