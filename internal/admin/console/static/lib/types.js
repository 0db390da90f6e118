// What the console reads of the API's answers. openapi.json describes each field.

/**
 * @template Item
 * @typedef {{items: Item[], next?: string, total?: number}} Page
 */

/** @typedef {{name: string, broker: string, manages_broker: boolean}} User */
/** @typedef {{depth: number, ready: number, blocked: number, delayed: number, held: number, in_flight: number}} Depth */
/** @typedef {{in_rate: number, out_rate: number}} Rates */
/** @typedef {{samples: (Rates & {time: string, depth: number})[]}} History */

/** @typedef {{kind: string, description: string, bytes: number}} MemoryUse */
/** @typedef {{connection: string, address: string, client_id: string, bytes: number, uses: MemoryUse[]}} ClientMemory */
/** @typedef {{name: string, kind: string, bytes: number}} DestinationMemory */
/** @typedef {{limit: number, bytes: number, uses: MemoryUse[], clients: ClientMemory[], destinations: DestinationMemory[]}} Memory */

/**
 * @typedef {Depth & Rates & {
 *   name: string, started: string, refusing?: string, oldest_seconds: number,
 *   queues: number, subscriptions: number, pull_groups: number, topics: number, consumers: number, connections: number,
 *   prepared_transactions: number, oldest_prepared_seconds: number,
 *   disk_bytes: number, live_bytes: number, disk_full: boolean, index_bytes: number, index_limit: number, memory: Memory, retained: Retained,
 *   recovered: number, enqueued: number, removed: Record<string, number>, deleted_messages: number, unrouted: number,
 *   without_topic: number, dropped_replies: number, skipped_copies: number, duplicates: number, routed_repeats: number,
 * }} Status
 */

/** @typedef {{name: string, messages: number, bytes: number, oldest_seconds: number, consumers: number, pulled?: string}} Holder */
/** @typedef {{messages: number, bytes: number, lag: number, holders: Holder[]}} Retained */
/** @typedef {{partition: number, first: number, next: number, bytes: number, oldest?: string}} Partition */
/** @typedef {{kind: string, to?: string, oldest?: string, retained: number, bytes: number, replayed?: number, waiting?: number, plan?: string}} Rewound */

/**
 * @typedef {{
 *   messages: number, bytes: number, unfinished: number, oldest?: string, delayed: number, dropped: Record<string, number>,
 *   retain_seconds: number, retain_messages: number, retain_bytes: number, partition_count: number, partitions?: Partition[],
 * }} Retention
 */

/**
 * @typedef {{
 *   partition: number, state: string, offset: number, end: number, lag: number, bytes: number, oldest?: string,
 *   client_id?: string, pulled?: string, active: boolean,
 * }} Cursor
 */

/**
 * @typedef {{
 *   messages: number, in_flight: number, staged: number, consumers: number, subscriptions: number,
 *   retained: number, delayed: number, pull_groups: number, plan: string,
 * }} Contents
 */

/** @typedef {{id: string, name: string, kind: string, durable: boolean, duplicates: number, refused: number, blocked_sends: number}} Destination */
/** @typedef {Destination & {published: number, unrouted: number, in_rate: number, retention?: Retention}} Topic */

/**
 * @typedef {Destination & Depth & Rates & {
 *   topic?: string, filter?: string, paused: boolean, dead_letters: boolean, bytes: number, oldest_seconds: number,
 *   consumers: number, groups: number, ordering_groups: number, runnable_groups: number,
 *   recovered: number, enqueued: number, removed: Record<string, number>, filter_failures: number, cursors?: Cursor[],
 * }} Queue
 */

/**
 * @typedef {{
 *   id: string, queue: string, client_id: string, selector?: string, browser: boolean,
 *   exclusive: boolean, priority: number, standby: boolean,
 *   credit: number, unsettled: number, delivered: number, groups: number, progressed?: string,
 * }} Consumer
 */

/** @typedef {{name: string, waiting: number, in_flight: number, head?: string, held: boolean, owner?: Consumer}} Group */
/** @typedef {{id: string, client_id: string, user: string, address: string, opened: string}} Connection */

/**
 * @typedef {{
 *   id: string, user: string, prepared: string, sends: number, consumed: number, queues: {queue: string}[], queue_count: number,
 *   half?: {topic: string, checks: number},
 * }} Transaction
 */

/**
 * @typedef {{
 *   id: string, kind: string, destination: string, cron?: string, period_ms: number, repeat: number, fired: number, next: string, hindrance?: string,
 * }} Schedule
 */

/**
 * @typedef {{
 *   message?: string, cause: string, summary: string, remedy: string,
 *   blocker?: string, consumer?: Consumer, group?: string, transaction?: string, since?: string, until?: string,
 * }} Explanation
 */

/** @typedef {{name: string, type?: string, value: string}} Property */
/** @typedef {{address: string, queue: string, reason: string, time: string, condition?: string, description?: string, detail?: string, path?: string}} Origin */

/**
 * @typedef {{
 *   id: string, state: string, size: number, arrived: string, timestamp?: string, expires?: string, due?: string,
 *   priority: number, persistent: boolean, deliveries: number, failures: number,
 *   message_id?: string, correlation_id?: string, reply_to?: string, subject?: string, content_type?: string,
 *   group?: string, group_sequence?: number, ordering_group?: string,
 *   properties: Property[], origin?: Origin, damage?: string, place?: {partition: number, offset: number},
 *   body: {kind: string, preview: string, hex: boolean, truncated: boolean},
 * }} Message
 */

/** @typedef {{filter?: string, ids?: string[]}} Selection */
/** @typedef {{matched: number, in_flight: number, left: number, left_reason?: string, passed?: boolean, plan?: string, unplanned?: number}} Outcome */

/** @typedef {{depth: number, text: string, truth: string, reason?: string, skipped: boolean}} FilterStep */
/** @typedef {{result: string, steps: FilterStep[]}} FilterResult */

/** @typedef {{queue: string, address: string, messages: number, bytes: number, cause?: string, since?: string}} Backlog */

/**
 * @typedef {{
 *   target: string, configured: boolean, connected: boolean, cause?: string, since?: string, broker?: string, broker_id?: string,
 *   messages: number, bytes: number, max_backlog: number, skipped: number, removed: Record<string, number>, backlogs: Backlog[],
 * }} Route
 */

/** @typedef {{id: string, name: string, targets: string[], queues: number}} Broker */
/** @typedef {{id: string, name: string, routes: Route[], network: Broker[]}} Routing */

/** @typedef {{name: string, address: string, role: string, up: boolean, lag: number, disk_full: boolean, configuration?: string, amqp?: string}} Member */
/** @typedef {{name: string, leader: string, waiting?: string, term: number, members: Member[]}} Cluster */

/**
 * A page of the console asks the broker, and returns a function that draws the answers.
 * @typedef {(route: import("./router.js").Route, user: User) => Promise<() => import("./dom.js").View>} Screen
 */

export {};
