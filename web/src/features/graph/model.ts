import type { GraphEdge } from "@/generated/engine";

/** Each `colour` is the name of a CSS custom property. */
export const NODE_KINDS: Record<string, { title: string; colour: string; shape: string }> = {
  char: { title: "Characters", colour: "--accent", shape: "ellipse" },
  set: { title: "Places", colour: "--blue", shape: "round-rectangle" },
  obj: { title: "Objects", colour: "--orange", shape: "round-diamond" },
  concept: { title: "Ideas", colour: "--violet", shape: "round-hexagon" },
  name: { title: "Undeclared", colour: "--faint", shape: "ellipse" },
};

export function getEdgesAtStep(edges: GraphEdge[], step: number): GraphEdge[] {
  return edges.filter(({ since, until }) => since <= step && (until === null || step < until));
}
