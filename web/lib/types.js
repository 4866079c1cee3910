// The shapes of the admin API's replies, and of a page. Only the type checker reads this file.

/** @typedef {{refresh: () => Promise<void>, close?: () => void}} OpenPage */

/**
 * @typedef {{mean: number, low: number, high: number}} Measured
 * @typedef {{model: string, estimated_tokens: number, estimated_seconds: number, decided: number, held_out: number,
 *   measured_tokens_per_request?: Measured, measured_seconds_per_request?: Measured}} Saving
 * @typedef {{time: number, requests: number, switchable: number, thinking: number, saved_tokens: number,
 *   saved_seconds: number, input: number, cached: number, predicted_input: number, predicted_cached: number,
 *   p95: number, most_picks: number}} Period
 * @typedef {{now: number, config: string, shadow: boolean, price: number, holdout: number, replicas: number,
 *   max_loss?: number, audit_lost: number, savings: Saving[], history: Period[]}} Overview
 */

/**
 * @typedef {{model: string, tenant: string, state: "warming_up" | "saving" | "thinking", comparisons: number,
 *   loss: Measured, saved: Measured, is_bound: boolean, requests: number, without_thinking: number, drafts: boolean,
 *   budget?: number, curve: {max_loss: number, saved: number}[],
 *   history: {time: number, loss: Measured, saved: Measured}[]}} Loop
 * @typedef {{max_loss?: number, shadow: boolean, models: Loop[]}} Quality
 */

/**
 * @typedef {{url: string, state: "up" | "down" | "asleep" | "ejected" | "drained" | "quarantined", model?: string, pool?: string,
 *   in_flight: number, cached_tokens: number, cache_size: number, occupancy?: number, kv_events: boolean,
 *   token_ms: number, role?: "prefill" | "decode", ranks?: {in_flight: number}[]}} Replica
 * @typedef {{replicas: Replica[], queued: number}} Fleet
 */

/**
 * @typedef {{requests: number, limited: number, input_tokens: number, output_tokens: number, injections: number,
 *   pii: Record<string, number>}} Use
 * @typedef {{per: string, used: number, tokens?: number, spent_tokens?: number, cost?: number,
 *   spent_cost?: number}} Budget
 * @typedef {{name: string, use: Use, weight?: number, source?: string, limits?: Record<string, number>,
 *   budget?: Budget}} Tenant
 * @typedef {{id: string, name: string, state: string, expires?: string, models?: string[],
 *   limits: Record<string, number>, budget?: Budget}} Key
 * @typedef {{day?: string, tenant?: string, key?: string, key_name?: string, model?: string, requests: number,
 *   input_tokens: number, cached_tokens: number, output_tokens: number, reasoning_tokens: number, cost: number,
 *   saved_tokens: number, saved_cost: number}} UsageRow
 */

/**
 * @typedef {{requests: number, errors?: number, latency?: number, hit_rate?: number}} Side
 * @typedef {{name: string, tries: string, weight: number, rolled_back_for?: string, rest: Side, canary: Side}} Rollout
 * @typedef {{tenant: string, prefix: string, part: string, byte: number, kind: string, variants: number,
 *   lost_tokens: number}} Drift
 */

/**
 * @typedef {{effect: string, injection?: boolean, pii?: Record<string, number>, unchecked?: number}} Guards
 * @typedef {{tenant: string, route: string, shadow?: boolean, config?: string, rule?: string, prompt?: string,
 *   rollouts?: Record<string, string>, model?: string, fell_back?: boolean, category?: string, confidence?: number,
 *   read_by?: string, language?: string, gain?: number, cost?: number, price?: number, price_factor?: number,
 *   reasoning?: string, why?: string, signals?: Record<string, {labels?: string[]}>, guards?: Guards,
 *   replica?: string, picked_by?: string, tried?: string[], predicted_cached_tokens?: number,
 *   held_ms?: number, risk?: number, comparison?: string, cache?: {result: string, entry?: string},
 *   tools?: {offered: number, kept: number}}} Choices
 * @typedef {Choices & {time: string, request_id: string, attempts: number, status: number, outcome: string,
 *   input_tokens?: number, output_tokens?: number, cached_tokens?: number, reasoning_tokens?: number,
 *   first_token_ms?: number, duration_ms: number}} AuditRecord
 * @typedef {{record: AuditRecord, reason: string}} Decision
 */

/**
 * @typedef {{start: number, end: number, type: string, score: number}} Span
 * @typedef {{category: string, confidence: number, language: string, injection: {flagged: boolean, score: number},
 *   pii: Span[], unchecked?: number,
 *   signals?: Record<string, {label?: string, spans?: {label: string}[]}>}} Signals
 * @typedef {{path: string, set?: unknown, removed?: boolean}} Edit
 * @typedef {{decision: Choices, reason: string, question?: string, signals?: Signals, edits?: Edit[], body?: string,
 *   status?: number, reply?: {error?: {message: string}}}} Explanation
 */

/**
 * @typedef {{tenant: string, entries: number, hits: number, similar: number, misses: number, saved_tokens: number,
 *   threshold: number, checked: number, wrong: number,
 *   tools: {lists: number, trimmed: number, searches: number, saved_tokens: number, lost_tokens: number}}} CacheUse
 * @typedef {{mode: string, shadow: boolean, max_wrong: number, select: number, tenants: CacheUse[]}} Caches
 */

/**
 * @typedef {{overview: Overview, fleet: Fleet, tenants: {tenants: Tenant[]}, rollouts: {rollouts: Rollout[]},
 *   quality: Quality, drift: {drift: Drift[]}, decisions: {decisions: Decision[]}, keys: {keys: Key[]},
 *   usage: {rows: UsageRow[]}, cache: Caches}} Views
 */

export {};
