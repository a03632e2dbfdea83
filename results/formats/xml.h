// Text inside XML and HTML.
#pragma once

#include "base/text.h"

// Between tags. Controls, and bytes that are not UTF-8, become \xNN.
void text_add_xml(Text *text, const char *words);
