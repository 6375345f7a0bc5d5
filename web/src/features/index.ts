import type { Feature } from "@/studio";
import agents from "./agents";
import corpus from "./corpus";
import coverage from "./coverage";
import drive from "./drive";
import facts from "./facts";
import files from "./files";
import graph from "./graph";
import imports from "./imports";
import language from "./language";
import live from "./live";
import local from "./local";
import outline from "./outline";
import play from "./play";
import problems from "./problems";
import recovery from "./recovery";
import review from "./review";
import saving from "./saving";
import shell from "./shell";
import timeline from "./timeline";
import tropes from "./tropes";

/** Every feature. Panels, banners, commands and other contributions appear in this order. */
export const ALL_FEATURES: Feature[] = [
  recovery,
  saving,
  live,
  local,
  agents,
  drive,
  files,
  review,
  problems,
  imports,
  outline,
  tropes,
  facts,
  coverage,
  graph,
  play,
  timeline,
  corpus,
  language,
  shell,
];
