// The runtime's side of the protocol that base/plan.h describes at Gate.
#pragma once

#include "base/plan.h"

// `gates` has one for each CPU. This is the generation that new runs take.
unsigned gate_generation(const Gate *gates);
// Sends new runs to the other generation, and waits until the last has left this one.
void gate_flip(Gate *gates, uint32_t cpu_count);
