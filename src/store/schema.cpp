// Times are seconds since 1970 and days are counted from then, in UTC. Costs are in billionths of the prices' currency.
#include "store/database.h"

namespace reckon::store {

std::span<const std::vector<std::string>> schema_steps() {
  static const std::vector<std::string> steps[] = {{
      // `settings` is JSON. Rows are marked and never deleted, so that every router learns of a removal.
      R"(CREATE TABLE reckon_tenants (
           name TEXT PRIMARY KEY, settings TEXT NOT NULL, nonce TEXT NOT NULL, is_removed BIGINT NOT NULL,
           revision BIGINT NOT NULL))",
      // After a rotation, the key whose hash is `old_hash` works until `old_until`. An `expires` of 0 is never.
      R"(CREATE TABLE reckon_keys (
           id TEXT PRIMARY KEY, tenant TEXT NOT NULL, name TEXT NOT NULL, settings TEXT NOT NULL, hash TEXT NOT NULL,
           old_hash TEXT NOT NULL, old_until BIGINT NOT NULL, created BIGINT NOT NULL, expires BIGINT NOT NULL,
           is_revoked BIGINT NOT NULL, revision BIGINT NOT NULL))",
      "CREATE INDEX reckon_keys_by_revision ON reckon_keys (revision)",
      R"(CREATE TABLE reckon_usage (
           day BIGINT NOT NULL, tenant TEXT NOT NULL, key_id TEXT NOT NULL, model TEXT NOT NULL,
           requests BIGINT NOT NULL, input_tokens BIGINT NOT NULL, cached_tokens BIGINT NOT NULL,
           output_tokens BIGINT NOT NULL, reasoning_tokens BIGINT NOT NULL, saved_tokens BIGINT NOT NULL,
           cost BIGINT NOT NULL, saved_cost BIGINT NOT NULL, PRIMARY KEY (day, tenant, key_id, model)))",
      // Sums of the usage for budgets. A holder is "tenant/NAME" or "key/ID", and a period 0, 1 or 2 for day, week or
      // month.
      R"(CREATE TABLE reckon_spending (
           holder TEXT NOT NULL, period BIGINT NOT NULL, first_day BIGINT NOT NULL, tokens BIGINT NOT NULL,
           cost BIGINT NOT NULL, revision BIGINT NOT NULL, PRIMARY KEY (period, first_day, holder)))",
      "CREATE INDEX reckon_spending_by_revision ON reckon_spending (revision)",
      // The last batch of usage that each running router has written, so that none is added twice.
      "CREATE TABLE reckon_writers (id TEXT PRIMARY KEY, batch BIGINT NOT NULL, day BIGINT NOT NULL)",
  }};
  return steps;
}

}  // namespace reckon::store
