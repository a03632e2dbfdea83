// An addon for Node. Every two milliseconds it writes V8's own stack to the file in $DUMPS, and
// shows the dump's number to a tracer as the offset of an lseek.
#include <node.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

static FILE *dumps;
static std::atomic<bool> is_waiting;

static void dump(v8::Isolate *isolate, void *) {
    static long count;
    v8::HandleScope scope(isolate);
    auto trace = v8::StackTrace::CurrentStackTrace(isolate, 2000);
    for (int i = 0; i < trace->GetFrameCount(); i++) {
        auto frame = trace->GetFrame(isolate, i);
        v8::String::Utf8Value name(isolate, frame->GetFunctionName()), path(isolate, frame->GetScriptName());
        fprintf(dumps, "%s|%s|%d\t", *name ? *name : "", *path ? *path : "", frame->GetLineNumber());
    }
    fputc('\n', dumps);
    fflush(dumps);
    lseek(987, count++, SEEK_SET);
    is_waiting = false;
}

NODE_MODULE_INIT() {
    dumps = fopen(getenv("DUMPS"), "w");
    std::thread([isolate = v8::Isolate::GetCurrent()] {
        for (;; usleep(2000))
            if (!is_waiting.exchange(true))
                isolate->RequestInterrupt(dump, nullptr);
    }).detach();
}
