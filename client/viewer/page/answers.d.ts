// What the gateway answers. views.c makes it.

interface About {
  title: string;
  is_saved: boolean;
  has_locks: boolean;
  palette: {name: string; colour: string}[];
}

interface Row {
  name: string;
  self: number;
  self_percent: number;
  self_margin_percent?: number;
  pid?: number;
  tid?: number;
}

interface FunctionRow extends Row {
  total: number;
  total_percent: number;
  module: string;
  callers: [string, number][];
  callees: [string, number][];
  further_callers?: number;
  further_callees?: number;
}

interface HolderRow extends Row {
  class: string | null;
  holder_tid: number | null;
  waiter: Row[];
  holder_doing: Row[];
}

interface Ranking<R> {
  type: string;
  unit: string;
  total: number;
  samples?: number;
  is_scant?: boolean;
  duration_ns: number;
  row_count: number;
  rows: R[];
}

interface Track {
  type: string;
  unit: string;
  values: number[];
  row_count: number;
  lanes: (Row & {values: number[]})[];
}

interface JvmEvent {
  time_ns: number;
  pid: number;
  comm: string;
  collector: string;
  [figure: string]: any;
}

interface PackedFlame {
  names: string[];
  nodes: string;
  count: number;
  whole_count: number;
  has_base: boolean;
}

interface Figure {
  before: number;
  after: number;
  change: number;
  margin: number;
}

interface Change {
  name: string;
  is_real: boolean;
  share: Figure;
  rate?: Figure;
}

interface Finding {
  title: string;
  pid: number;
  comm: string;
  rule: string;
  evidence: string;
  next: string;
  function?: string;
}

interface Answers {
  about: About;
  subjects: Record<"unit" | "container" | "process", Ranking<Row>>;
  timeline: {since_ms: number; step_ms: number; tracks: Track[]; pauses: JvmEvent[]};
  profile: {
    table: Ranking<FunctionRow>;
    warnings: string[];
    difference?: {row_count: number; rows: Change[]};
    flame?: PackedFlame;
    inverted?: PackedFlame;
  };
  locks: Ranking<HolderRow>;
  jvms: {readings: JvmEvent[]; collections: JvmEvent[]};
  findings: {samples: number; finding_count: number; findings: Finding[]; warnings: string[]};
}

type State = Record<string, string>;
