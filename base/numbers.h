// Numbers as text: in full for programs, and in fitting units for people.
#pragma once

#include "base/buckets.h"
#include "base/text.h"
#include "base/unit.h"

#define NANOSECONDS_PER_SECOND 1000000000ULL

void text_add_integer(Text *text, Wide integer);
void text_add_real(Text *text, long double real);

// To about three digits: "45.5us", "1.2 MiB/s", "97%". A plain number keeps its whole part.
void text_add_rounded(Text *text, long double amount, Unit unit);
// With nothing rounded away, as a program would write it: "512us", "1500ms", "4KiB".
void text_add_exact(Text *text, Wide amount, Unit unit);
// "4K" for 4,096. Only a suffix that also divides `step` is used.
void text_add_binary_multiple(Text *text, Wide number, Wide step);
