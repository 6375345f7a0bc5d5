import { useState } from "preact/hooks";
import type { Move, PlayResult } from "@/generated/engine";
import { Section, Switch } from "@/studio";
import { isInitialMove } from "./state";

export function Stats({
  state,
  onMovesChange,
}: {
  state: PlayResult;
  onMovesChange: (moves: Move[]) => void;
}) {
  const [atStart, setAtStart] = useState(false);
  if (!state.stats.length) return null;
  const setStat = (stat: string, value: number) => {
    if (!Number.isFinite(value)) return;
    const { moves, question } = state;
    if (!atStart) return onMovesChange([...moves, { at: question?.id ?? "end", stat, value }]);
    onMovesChange([
      { at: "start", stat, value },
      ...moves.filter((move) => !isInitialMove(move) || move.stat !== stat),
    ]);
  };
  return (
    <Section title="Stats">
      {state.stats.map(({ name, value, max }) => (
        <label class="row play-stat" key={name}>
          <span class="grow clip">{name}</span>
          <input
            type="number"
            step="any"
            aria-label={name}
            value={value ?? ""}
            onChange={(event) => setStat(name, event.currentTarget.valueAsNumber)}
          />
          {max !== null && <small class="muted">of {max}</small>}
        </label>
      ))}
      <Switch
        label="Set from the start"
        hint="Replays your choices as if the story had begun with the new value."
        on={atStart}
        onChange={setAtStart}
      />
    </Section>
  );
}
