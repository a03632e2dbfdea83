// Sorting rows by their first value, and then by key.
#pragma once

#include "results/model/result.h"

typedef enum { LARGEST_FIRST, SMALLEST_FIRST, BY_KEY_ALONE } RowOrder;

void rows_sort(Rows *rows, RowOrder order);
