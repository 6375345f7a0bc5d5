/** Renders the graph. This module and Cytoscape are loaded when the panel is first shown. */
import cytoscape, { type Css, type StylesheetJson } from "cytoscape";
import type { GraphEdge, GraphNode } from "@/generated/engine";
import { getEdgesAtStep, NODE_KINDS } from "./model";

const EDGE_COLOURS = { bond: "--success", conflict: "--danger", event: "--orange", relation: "--rose" };
const PADDING = 24;
const MAX_FIT_ZOOM = 1.2;
const MAX_LABELS = 2;
const AREA_PER_NODE = 110 * 110;

// Unless it finds this id, Cytoscape adds a <style> that the CSP refuses. graph.css has its one rule.
document.head.append(
  Object.assign(document.createElement("template"), { id: "__________cytoscape_stylesheet" }),
);

function buildStylesheet(container: HTMLElement): StylesheetJson {
  const resolveColour = (token: string) => {
    container.style.color = `var(${token})`;
    return getComputedStyle(container).color;
  };
  const labelStyle = {
    "font-family": "Inter Variable, sans-serif",
    "text-outline-color": resolveColour("--paper"),
  };
  const buildEdgeColours = (token: string) => ({
    "line-color": resolveColour(token),
    "target-arrow-color": resolveColour(token),
  });
  return [
    {
      selector: "node",
      style: {
        ...labelStyle,
        label: "data(id)",
        width: 18,
        height: 18,
        color: resolveColour("--text"),
        "font-size": 13,
        "text-valign": "bottom",
        "text-margin-y": 4,
        "text-outline-width": 2.5,
        "overlay-opacity": 0,
      },
    },
    ...Object.entries(NODE_KINDS).map(([kind, appearance]) => ({
      selector: `node[kind = "${kind}"]`,
      style: {
        "background-color": resolveColour(appearance.colour),
        shape: appearance.shape as Css.NodeShape,
      },
    })),
    { selector: 'node[kind = "char"]', style: { width: 26, height: 26, "font-weight": 600 } },
    {
      selector: "edge",
      style: {
        ...labelStyle,
        ...buildEdgeColours("--faint"),
        label: "data(label)",
        width: 1.5,
        color: resolveColour("--muted"),
        "font-size": 11,
        "text-outline-width": 3,
        "text-rotation": "autorotate",
        "curve-style": "bezier",
        "control-point-step-size": 36,
        "target-arrow-shape": "triangle",
        "arrow-scale": 0.8,
        "overlay-opacity": 0,
      },
    },
    ...Object.entries(EDGE_COLOURS).map(([kind, token]) => ({
      selector: `edge[kind = "${kind}"]`,
      style: buildEdgeColours(token),
    })),
    { selector: 'edge[kind = "bond"], edge[kind = "conflict"]', style: { "target-arrow-shape": "none" } },
    { selector: 'edge[kind = "event"]', style: { "line-style": "dashed" } },
    {
      selector: 'edge[kind = "past"]',
      style: { width: 1, "line-style": "dotted", "target-arrow-shape": "none" },
    },
    { selector: "edge[?fresh]", style: { width: 2.5, color: resolveColour("--text") } },
    { selector: "node[[degree = 0]]", style: { "background-opacity": 0.3, "text-opacity": 0.55 } },
  ];
}

function getNodePairs(edges: GraphEdge[]) {
  return new Map(edges.map(({ source, target }) => [[source, target].sort().join(), { source, target }]));
}

export class GraphRenderer {
  private readonly cy: cytoscape.Core;
  private readonly resizeObserver = new ResizeObserver(() => this.fitToView());
  private nodeSetKey = "";

  constructor(
    private readonly container: HTMLElement,
    onSelectLine: (line: number) => void,
  ) {
    this.cy = cytoscape({ container, minZoom: 0.15, maxZoom: 3, autounselectify: true });
    this.cy.on("tap", "[?line]", ({ target }) => onSelectLine(target.data("line")));
    this.resizeObserver.observe(container);
    this.applyTheme();
  }

  applyTheme(): void {
    this.cy.style(buildStylesheet(this.container));
  }

  /** Lays out `nodes` using the edges of every step, so that the nodes do not move between steps. */
  layOutNodes(nodes: GraphNode[], edges: GraphEdge[]): void {
    const { cy } = this;
    const nodeSetKey = nodes.map(({ name }) => name).join();
    if (nodeSetKey !== this.nodeSetKey) {
      this.nodeSetKey = nodeSetKey;
      cy.elements().remove();
      cy.add(nodes.map(({ name, kind }) => ({ data: { id: name, kind } })));
      cy.add([...getNodePairs(edges).values()].map((data) => ({ data })));
      cy.layout({ name: "concentric" }).run();
      // The layout fills the container at the normal font size. Many nodes get a larger area and are zoomed
      // out.
      const scale = Math.max(1, Math.sqrt((nodes.length * AREA_PER_NODE) / (cy.width() * cy.height())));
      const boundingBox = {
        x1: 0,
        y1: 0,
        w: (cy.width() - 4 * PADDING) * scale,
        h: (cy.height() - 3 * PADDING) * scale,
      };
      const forces = { idealEdgeLength: () => 120, nodeRepulsion: () => 400_000, componentSpacing: 60 };
      cy.layout({ name: "cose", animate: false, numIter: 500, boundingBox, ...forces }).run();
      this.fitToView();
    }
    for (const { name, kind, line } of nodes) cy.getElementById(name).data({ kind, line });
  }

  /**
   * Draws the edges that hold at `step`, merging those with the same kind, source and target. A pair whose
   * edges have all ended gets a faint line.
   */
  drawEdges(allEdges: GraphEdge[], step: number): void {
    const activeEdges = getEdgesAtStep(allEdges, step);
    const pastPairs = getNodePairs(allEdges.filter(({ since }) => since <= step));
    for (const pair of getNodePairs(activeEdges).keys()) pastPairs.delete(pair);
    const bundles = Map.groupBy(activeEdges, ({ source, target, kind }) => `${source} ${target} ${kind}`);
    const edges = [...bundles.values()].map((bundle) => {
      const { source, target, kind, line, since } = bundle.at(-1) as GraphEdge;
      const labels = [...new Set(bundle.map(({ label }) => label))];
      const label = labels.slice(0, MAX_LABELS).join(", ") + (labels.length > MAX_LABELS ? "…" : "");
      return { data: { source, target, kind, line, label, fresh: step > 0 && since === step } };
    });
    this.cy.batch(() => {
      this.cy.edges().remove();
      this.cy.add([
        ...edges,
        ...[...pastPairs.values()].map((ends) => ({ data: { ...ends, kind: "past", label: "" } })),
      ]);
    });
    this.cy.style().update();
  }

  fitToView(): void {
    const { cy } = this;
    cy.resize().fit(cy.nodes(), PADDING);
    if (cy.zoom() > MAX_FIT_ZOOM) cy.zoom(MAX_FIT_ZOOM).center(cy.nodes());
  }

  destroy(): void {
    this.resizeObserver.disconnect();
    this.cy.destroy();
  }
}
