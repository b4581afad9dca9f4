// What the daemon sends, as far as the dashboard reads it. `openapi.json` has the whole.

export type Status = "ok" | "warning" | "critical" | "skipped";
export type HealthStatus = "healthy" | "degraded" | "unhealthy";

export interface About {
  version: string;
  now: string;
  checking: boolean;
  /** A whole round has ended since the daemon started. */
  verified: boolean;
  settings_url: string | null;
  features: string[];
}

export interface Summary {
  status: HealthStatus;
  /** How many results are not skipped. */
  verified: number;
  issues: Result[];
  last_check: string;
}

export interface Result {
  check_id: string;
  project?: string;
  name: string;
  category: string;
  status: Status;
  message: string;
  fix_hint: string;
  timestamp: string;
  details?: Record<string, unknown>;
  diagnosis?: Diagnosis;
  caused_by?: string;
  members?: string[];
  muted?: boolean;
  muted_by?: Mute[];
  acknowledged?: boolean;
  fix_command?: string;
  playbook?: Playbook;
}

export interface Diagnosis {
  cause: string;
  evidence: string;
  fixes: { description: string; command?: string }[];
}

export interface Playbook {
  symptom: string;
  causes: string[];
  fix_steps: string[];
  auto_fixable: boolean;
}

export interface Mute {
  id: string;
  pattern: string;
  reason: string;
  until: string;
}

export interface Change {
  timestamp: string;
  check_id: string;
  project?: string;
  name: string;
  to: Status | null;
}

export interface Incident {
  check_id: string;
  project?: string;
  name: string;
  severity: "warning" | "critical";
  message: string | null;
  start: string;
  end: string | null;
  ending: string | null;
}

export interface ErrorEntry {
  id: string;
  timestamp: string;
  source: string;
  severity: string;
  message: string;
  traceback: string;
  context: Record<string, unknown>;
  diagnosis?: Diagnosis;
}

export interface ErrorGroup {
  fingerprint: string;
  count: number;
  first_seen?: string | null;
  latest: ErrorEntry;
  diagnosis?: Diagnosis;
}

export interface Member {
  member_id: string;
  state: "healthy" | "stale" | "unresponsive" | "stuck" | "dead";
  activity: string;
  reason: string | null;
  restart_count: number;
  seconds_since_beat: number;
  tokens?: { total: number; last_hour: number; limit_per_hour?: number };
  run?: {
    phase: "running" | "waiting" | "gave_up" | "stopped" | "lost";
    next_start: string | null;
    restart_count: number;
    last_crash: {
      time: string;
      message: string;
      response: string;
      diagnosis: Diagnosis | null;
    } | null;
  };
  reactions?: { time: string; on: string; action: string; attempt: number }[];
}

export interface Job {
  name: string;
  state: "new" | "ok" | "running" | "failed" | "late" | "overrunning" | "paused";
  message: string;
  schedule: string | null;
  running_since: string | null;
  next_due: string | null;
  last_run: JobRun | null;
}

export interface JobRun {
  time: string;
  seconds?: number;
  failure?: string;
  diagnosis?: Diagnosis;
}

export interface Host {
  host: string;
  status: HealthStatus | "silent" | "stopped" | "unknown";
  check_count: number;
  issue_count: number;
  issues: Result[];
  seconds_since_report: number;
  name_clash: boolean;
}

export interface Fleet {
  fleet: string;
  status: HealthStatus;
  connected: boolean;
  leader: string | null;
  hosts: Host[];
}
