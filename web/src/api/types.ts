// The members of docs/console-api.md that the page uses. Sizes are in bytes.

export type Failure = { message: string; code: string | null; remedy?: string };
export type Settings = Record<string, string | number | boolean>;

// Tasks

type TaskOf<Kind, Request, Event, Result> = {
  id: number;
  kind: Kind;
  request: Request;
  chat?: number;
  state: 'waiting' | 'running' | 'done' | 'failed' | 'cancelled';
  behind?: Task['kind'] | 'api';
  step: string;
  fraction: number;
  events: Event[];
  result?: Result;
  error?: Failure;
};
export type Download = TaskOf<'download', { source: string }, never, { name: string }>;
/** Of a file that was pushed into the Android app's inbox. */
export type Import = TaskOf<'import', { file: string }, never, { name: string }>;
export type Load = TaskOf<'load', object, never, Loaded>;
export type Reply = TaskOf<'reply', { replaces?: number }, ReplyEvent, Loaded>;
export type Sweep = TaskOf<'sweep', { model: string }, { arm: Arm }, SweepResult>;
export type Bench = TaskOf<'bench', { model: string; test: string }, { row: BenchRow }, object>;
export type Task = Download | Import | Load | Reply | Sweep | Bench;
export type LogLine = { time: number; text: string };
export type Update = { tasks: Task[]; ids: number[]; log: LogLine[] };

// Device

export type Sensors = {
  supply: 'unknown' | 'battery' | 'plugged in';
  battery_percent: number | null;
  battery_celsius: number | null;
  cpu_celsius: number | null;
  thermal_status?: string;
};
export type Device = {
  chip: string | null;
  clusters: { cpus: number[]; core_type: string; max_mhz: number | null }[];
  allowed_cpus: number[];
  features: string[];
  missing_features: string[];
  kernels: string[];
  default_kernels: string;
  default_threads: { prefill: number; decode: number };
  memory_bytes: number | null;
  available_bytes: number | null;
  memory_limited: boolean;
  sensors: Sensors & { power_unavailable: string | null };
  builds: { name: string; version: string | null; error: string | null }[];
  accelerators: {
    name: string;
    build: string;
    description: string | null;
    state: 'candidate' | 'measured' | 'rejected';
    rejection: string | null;
  }[];
  missing_accelerators: { kind: string; reason: string }[];
};

// Models

export type Verdict = 'Fits' | 'Tight fit' | 'Too big' | null;
export type Models = {
  library: Model[];
  unusable: { name: string; size: number; problem: string }[];
  unfinished: { name: string; size: number; source?: string }[];
  storage: Record<'models' | 'downloads' | 'packed' | 'stand_ins' | 'states' | 'total', number> & {
    free: number | null;
  };
  catalog: CatalogEntry[];
  predicted_from: 'results' | 'bandwidth' | null;
  recommended: string | null;
};
export type CatalogEntry = {
  name: string;
  title: string;
  licence: string;
  repository: string;
  variants: Variant[];
};
export type Variant = {
  name: string;
  quantization: string;
  default: boolean;
  trade_off: string;
  installed: boolean;
  download_size: number;
  fit: { verdict: Verdict; total_bytes: number; closing_apps_helps: boolean };
  predicted_tokens_per_second: number | null;
};
export type Model = {
  name: string;
  size: number;
  default: boolean;
  stand_in: boolean;
  architecture: string;
  quantization: string | null;
  siblings: string[];
  verdict: Verdict;
  backend: string | null;
  tuned: boolean;
  tuned_tokens_per_second: number | null;
  problem: string | null;
};
export type Fit = {
  context: number;
  cache_bytes: number;
  total_bytes: number;
  verdict: Verdict;
  closing_apps_helps: boolean;
  beyond_training: boolean;
};
export type ModelFit = Fit & {
  auto: boolean;
  memory_bytes: number | null;
  available_bytes: number | null;
  share_percent: number;
  remark: string | null;
  sizes: (Fit & { name: string })[];
};
export type ModelDetail = Model & {
  fit: ModelFit | null;
  layers: number | null;
  backend_setting: { device?: string; engine?: string; layers?: number };
  tunes: { goal: string; tuned_at: string; state: 'in force' | 'replaced' | 'undone' }[];
};

// Measuring

export type ArmTest = {
  name: string;
  unit: 'tokens/s' | 'tokens/J' | 'ms';
  samples: number[];
  median?: number;
  spread?: number;
};
export type Arm = {
  id: string;
  name: string;
  stage: string;
  settings: Settings;
  rejection: string | null;
  tests: ArmTest[];
};
export type Gain = { score: number; prefill: number; decode: number };
export type Best = {
  backend: string;
  ts: number;
  watts: number | null;
  sustained_ratio: number | null;
};
export type Findings = {
  outcome: 'better' | 'tie' | 'default' | 'default rejected';
  label: string;
  prefill_ts: number;
  decode_ts: number;
  gain_over_default: Gain | null;
  gain_over_generic: Gain | null;
  effects: { lever: string; setting: string; score: number; flat: boolean }[];
  drifted: boolean;
  noisy: boolean;
  unsafe_to_publish: boolean;
  comparison: null | { backend: string; prefill: Best; decode: Best };
};
export type SweepResult = {
  number: number;
  applied: boolean;
  overruled: boolean;
  verdict: Findings;
};
export type BenchRow = {
  model_filename: string;
  quantization: string | null;
  model_size: number;
  n_gen: number;
  median_ts: number;
  samples_ts: number[];
  spread: number | null;
  first_token_ms: number | null;
  p50_ms: number | null;
  p95_ms: number | null;
  tokens_per_joule: number | null;
  cold_start_ms: number | null;
  pressure_threads: number;
  pressure_bytes: number;
  windows?: { seconds: number; ts: number; after: Sensors }[];
  sustained_ratio?: number;
  recovered_ratio?: number;
};

// Chat

export type ChatSettings = Record<string, number | boolean | null>;
export type Changes = { title?: string; model?: string; system?: string; settings?: ChatSettings };
export type ChatSummary = {
  id: number;
  title: string;
  updated: string;
  message_count: number;
  excerpt?: string;
};
export type Chat = {
  id: number;
  title: string;
  model: string;
  system: string;
  settings: ChatSettings;
  defaults: ChatSettings;
  messages: Message[];
};
export type Message = {
  id: number;
  role: 'user' | 'assistant' | 'tool';
  content: string;
  error?: string;
  reasoning_content?: string;
  tool_calls?: { function: { name: string; arguments: unknown } }[];
  name?: string;
  reply?: ReplyFacts;
};
export type ReplyFacts = {
  finish: 'end' | 'max_tokens' | 'context_full' | 'stopped';
  tokens: number;
  tokens_per_second: number | null;
  first_token_seconds: number | null;
  dropped_turns: number;
  slow?: { tuned_tokens_per_second: number; text: string; remedy: string };
};
export type ReplyEvent =
  | { part: 'thinking' | 'answer'; text: string }
  | { part: 'call' | 'arguments'; text: string; call: number }
  | { message: Message };
export type Loaded = {
  context: Record<'size' | 'used' | 'system' | 'tools' | 'history' | 'dropped_messages', number>;
  runtime: {
    model: string;
    backend: string;
    label: string;
    tuned_tokens_per_second: number | null;
    memory_bytes: number;
  };
};

// Lab

export type Figure = { samples: number[]; mean: number; spread: number | null; unsafe: boolean };
export type Ladder = {
  test: string;
  unit: string;
  rungs: (Figure & { name: string; engine: string; gain: number | null; step: number | null })[];
};
export type Scaling = {
  test: string;
  unit: string;
  curves: { name: string; points: (Figure & { threads: number })[] }[];
};
export type LabEntry = {
  time: string;
  kind: string;
  program: string;
  device: { name: string };
  model: { file: string; stand_in?: boolean };
  number?: number;
  local?: boolean;
  file?: string;
  credit?: string;
  source?: string;
  ladders: Ladder[];
  scaling: Scaling[];
};
export type Lab = { results: LabEntry[]; published: LabEntry[] };

// Settings

export type ServerSettings = {
  version: string;
  key: string;
  url: string;
  local_network: boolean;
  network_urls: string[];
  network_fixed: boolean;
};
