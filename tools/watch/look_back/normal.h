// "Is this normal?": a span beside the same hour on other days.
#pragma once

#include "tools/watch/summary.h"

ResultTable normal_table(History *history, WindowSummary *span);
