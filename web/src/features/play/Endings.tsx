import { Route } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { AutoplayResult, Move } from "@/generated/engine";
import { Code, PagedList } from "@/panels/components";
import { formatLocation, goToLocation } from "@/panels/sources";
import {
  Banner,
  Button,
  EmptyState,
  type EngineAnswer,
  Message,
  runWithErrorToast,
  Section,
  type Story,
  toErrorInfo,
} from "@/studio";
import { formatCount } from "@/ui/format";
import { getPlayState, isInitialMove } from "./state";
import { PendingPayoff } from "./Transcript";

interface RouteButtonProps {
  story: Story;
  route: { moves: Move[]; choices: string[]; paths: number };
  facts?: string[];
  children: ComponentChildren;
}

/** A button that plays `route`. */
function RouteButton({ story, route, facts, children }: RouteButtonProps) {
  const playRoute = () => {
    getPlayState(story).moves.value = route.moves;
    getPlayState(story).mode.value = "play";
  };
  return (
    <button type="button" class="item" title="Play this route" onClick={playRoute}>
      <span class="grow">
        {children}
        <small class="muted">{route.choices.join(" → ") || "No choices"}</small>
        {facts?.map((fact) => (
          <Code key={fact} text={fact} />
        ))}
      </span>
      <small class="muted unbroken">{formatCount(route.paths, "path")}</small>
    </button>
  );
}

function AutoplayReport({ story, result, revision }: EngineAnswer<AutoplayResult> & { story: Story }) {
  const { endings, unreached, owed } = result;
  return (
    <>
      {result.notes.map((note) => (
        <Banner key={note} tone="warning">
          <Message text={note} />
        </Banner>
      ))}
      <Section title={`${formatCount(endings.length, "ending")} on ${formatCount(result.paths, "path")}`}>
        <PagedList items={endings}>
          {(ending) => (
            <RouteButton story={story} route={ending} facts={ending.facts}>
              <b>{ending.name}</b>
            </RouteButton>
          )}
        </PagedList>
      </Section>
      <Section title="Unreached">
        {!unreached.length && <p class="muted">Every branch and rule is reached.</p>}
        <PagedList items={unreached}>
          {(item) => (
            <button
              type="button"
              class="item"
              onClick={() => runWithErrorToast(() => goToLocation(story, revision, item))}
            >
              <span class="grow">
                {item.kind === "rule" ? `Rule ${item.name}` : `“${item.name}”`}
                <small class="muted">
                  <Message text={item.reason} />
                </small>
              </span>
              <small class="muted unbroken">{formatLocation(story, item)}</small>
            </button>
          )}
        </PagedList>
      </Section>
      <Section title="Pay-offs left owed">
        {!owed.length && <p class="muted">None, on any path that was walked.</p>}
        <PagedList items={owed}>
          {(payoff) => (
            <RouteButton story={story} route={payoff}>
              <PendingPayoff payoff={payoff} />
            </RouteButton>
          )}
        </PagedList>
      </Section>
    </>
  );
}

/** Autoplay can occupy the engine for seconds, so it runs only on request and never after an edit. */
export function Endings({ story }: { story: Story }) {
  const { moves } = getPlayState(story);
  const [report, setReport] = useState<EngineAnswer<AutoplayResult> & { inputs: unknown }>();
  const [isRunning, setRunning] = useState(true);
  const [problem, setProblem] = useState("");
  useEffect(() => {
    if (!isRunning) return;
    const controller = new AbortController();
    const inputs = story.engine.inputs.peek();
    const initialMoves = moves.peek().filter(isInitialMove);
    const stats = Object.fromEntries(initialMoves.map(({ stat, value }) => [stat, value]));
    setProblem("");
    story.engine
      .call("autoplay", { stats }, { signal: controller.signal })
      .then((answer) => setReport({ ...answer, inputs }))
      .catch((error) => setProblem(toErrorInfo(error).message))
      .finally(() => setRunning(false));
    return () => controller.abort();
  }, [story, isRunning]);
  if (isRunning) return <EmptyState busy>Walking every branch…</EmptyState>;
  const rerunButton = (
    <Button small icon={Route} onClick={() => setRunning(true)}>
      Walk again
    </Button>
  );
  const isStale = report?.inputs !== story.engine.inputs.value;
  return (
    <div class="stack endings">
      {(problem || isStale) && (
        <Banner tone="warning" actions={rerunButton}>
          {problem || "The story has changed since this walk."}
        </Banner>
      )}
      {report && <AutoplayReport story={story} result={report.result} revision={report.revision} />}
    </div>
  );
}
