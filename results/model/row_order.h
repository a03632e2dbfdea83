// Sorting rows by their first value, and then by key.
#pragma once

#include "results/model/row.h"

void rows_sort(Rows *rows, RowOrder order);
