// What the unwinder knows of the processor, as constants: half of it is compiled to BPF.
#pragma once

#if defined(__x86_64__) || defined(BPF_FOR_x86_64)
#include "host/arch/x86_64/frame.h"
#include "host/arch/x86_64/go.h"
#include "host/arch/x86_64/hotspot.h"
#include "host/arch/x86_64/v8.h"
#elif defined(__aarch64__) || defined(BPF_FOR_aarch64)
#include "host/arch/arm64/frame.h"
#include "host/arch/arm64/go.h"
#include "host/arch/arm64/hotspot.h"
#include "host/arch/arm64/v8.h"
#else
#error "host/arch has no frames for this processor"
#endif
