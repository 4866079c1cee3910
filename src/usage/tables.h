// The ledger's side of the database. Each of these throws a Failure.
#pragma once

#include "store/database.h"
#include "usage/ledger.h"

namespace reckon::usage {

// A writer numbers its batches from 1. It may repeat one whose commit it did not hear of, which then changes nothing.
void write_batch(store::Database& database, const std::string& writer, int64_t number, const Batch& batch);

// Of the periods that have `today`.
std::vector<PeriodSpending> read_spending(store::Database& database, int64_t after_revision, int64_t today);

// The usage itself is never deleted.
void delete_old_spending(store::Database& database, int64_t today);

}  // namespace reckon::usage
