// The HTML page of a recording. history.js draws it from the slices that it holds.
#pragma once

#include "tools/watch/history.h"

Text history_page(History *history, TimeSpan span);
