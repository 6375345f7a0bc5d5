import { Maximize } from "lucide-preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { GraphEdge, GraphNode } from "@/generated/engine";
import { Button, EmptyState, useAsyncValue } from "@/studio";
import { theme } from "@/ui/preferences";
import type { GraphRenderer } from "./drawing";

const systemDark = matchMedia("(prefers-color-scheme: dark)");

interface Props {
  nodes: GraphNode[];
  edges: GraphEdge[];
  step: number;
  onSelectLine: (line: number) => void;
}

export function GraphCanvas({ nodes, edges, step, onSelectLine }: Props) {
  const canvas = useRef<HTMLDivElement>(null);
  const onSelectRef = useRef(onSelectLine);
  onSelectRef.current = onSelectLine;
  const library = useAsyncValue(() => import("./drawing"));
  const [renderer, setRenderer] = useState<GraphRenderer>();
  useEffect(() => {
    if (!library.value || !canvas.current) return;
    const created = new library.value.GraphRenderer(canvas.current, (line) => onSelectRef.current(line));
    setRenderer(created);
    return () => created.destroy();
  }, [library.value]);
  useEffect(() => {
    const applyTheme = () => renderer?.applyTheme();
    applyTheme();
    systemDark.addEventListener("change", applyTheme);
    return () => systemDark.removeEventListener("change", applyTheme);
  }, [renderer, theme.value]);
  useEffect(() => renderer?.layOutNodes(nodes, edges), [renderer, nodes, edges]);
  useEffect(() => renderer?.drawEdges(edges, step), [renderer, nodes, edges, step]);
  if (library.problem)
    return <EmptyState>The picture could not be loaded. Reload the page to try again.</EmptyState>;
  return (
    <div class="graph">
      <div ref={canvas} role="img" aria-label="Relationship graph. Its ties are listed below." />
      <Button
        kind="quiet"
        small
        icon={Maximize}
        label="Fit the graph"
        onClick={() => renderer?.fitToView()}
      />
    </div>
  );
}
