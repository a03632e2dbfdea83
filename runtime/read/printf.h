// Follows a printf format over a record's arguments.
#pragma once

#include "runtime/read/decode.h"

// Appends the conversion of `piece`, without the text before it.
void printf_convert(Text *text, Decoder *decoder, Arena *arena, const FormatPiece *piece,
                    const ShapeMember *argument, const uint8_t *record);
void printf_format(Text *text, Decoder *decoder, Arena *arena, const PlanAction *action,
                   const uint8_t *record);
