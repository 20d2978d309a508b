// What the API sends, as far as the console reads it. `/openapi.json` has the whole.

export type Kind = "campaigns" | "boards" | "sites";
export type Query = Record<string, string | number | boolean | null | undefined>;
export type Child = Node | string | false | null | undefined | Child[];

/** What a view is given. Its signal aborts when the user leaves. */
export type Visit = { name: string; query: URLSearchParams; signal: AbortSignal };
export type View = (visit: Visit) => Promise<Child>;

export type Segment = "new" | "old";
export type Stock = number | "unlimited";
export type Terms = {
  off?: string | null;
  percent?: number | null;
  cap?: string | null;
  min_spend: string;
};
export type Pack = { id: string; stock: Stock; valid_days: number; coupons: Terms[] };
export type PayMethod = { id: string; sources: string[] | null };
export type CampaignSettings = {
  currency: string;
  trigger: string;
  starts: string;
  ends: string;
  utc_offset: string;
  min_amount: string;
  channels: string[] | null;
  pay_methods: PayMethod[] | null;
  one_pack_per: string[];
  paused: boolean;
  hold_minutes: number;
  packs: Record<Segment, Pack>;
  banners: Record<string, string | null>;
  webhook: { url: string; secret?: string | null } | null;
};
export type Campaign = CampaignSettings & {
  name: string;
  stats: {
    granted: Record<Segment, number>;
    stock_left: Record<Segment, Stock>;
    waiting: number;
    outcomes: Record<string, number>;
    shares: number;
    shares_by: { banner: string; channel: string | null; shares: number }[];
    coupons_used: number;
    coupons_voided: number;
    money_given: string;
    webhook: { backlog: number; last_error: string | null } | null;
  };
};
export type Hour = { start: string; grants: number };
export type Explanation = {
  outcome: string | null;
  why: string;
  order: {
    order: string;
    amount: string;
    currency: string;
    paid_at: string;
    channel: string | null;
    pay_method: string | null;
  } | null;
  flag: { risk: string; kind: string | null; since: string } | null;
  grant: { pack: string; granted_at: string; reason: string | null } | null;
};
export type Coupon = Terms & {
  campaign: string;
  currency: string;
  expires_at: string;
  state: string;
};

export type BoardSettings = {
  hot: string;
  vote_weight: number;
  voting_days: number | "forever";
  max_groups: number;
  downvotes: boolean;
  orders: string[];
};
export type Board = BoardSettings & {
  name: string;
  stats: { articles: number; groups: number; rebuilding: boolean };
};
export type Article = {
  id: string;
  title: string;
  link: string | null;
  poster: string;
  posted_at: string;
  votes: number;
  groups: string[];
  hidden: boolean;
  locked: boolean;
  my_vote?: number;
};
export type Group = { id: string; articles: number };

export type SiteSettings = {
  method: string;
  timezone: string;
  query: string | string[];
  trailing_slash: string;
  origins: string[];
  trusted_proxies?: string[];
  exclude: string[];
  keep_days: number | null;
  mixed: boolean;
  new_pages_per_day: number;
};
export type Site = SiteSettings & {
  name: string;
  stats: {
    views: number;
    days: number;
    first_day: string | null;
    last_day: string | null;
    today: string;
  };
};
export type Count = { visitors: number; views: number };
export type Cohort = { start: string; visitors: number; returned: number[] };
export type Summary = {
  lines: number;
  counted: number;
  filtered: number;
  malformed: number;
  already_imported: number;
  bad_lines: { line: number; reason: string; text: string }[];
  unfinished: boolean;
  forwarded_unused: number;
  first_day: string | null;
  last_day: string | null;
};

export type Totals = Record<
  | "uptime_seconds"
  | "http_requests"
  | "http_micros"
  | "resp_commands"
  | "resp_busy_micros"
  | "syncs"
  | "sync_micros",
  number
>;
export type Server = Totals & {
  version: string;
  embedded: boolean;
  keeps_files: boolean;
  memory_bytes: number;
  memory_max_bytes: number;
  resp_port: number;
  resp_connections: number;
  log_bytes: number;
  snapshot_bytes: number;
  last_snapshot: string | null;
  refusal: string | null;
  partitions: { name: string; memory_bytes: number }[];
};
