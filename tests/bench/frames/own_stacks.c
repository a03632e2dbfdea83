// A JVMTI agent. At each SIGPROF it takes HotSpot's own view of the interrupted stack, and at exit
// it writes a line for each: the thread, then its methods, innermost first, or "?" if HotSpot could
// not say. Its option is the file's path.
#include <dlfcn.h>
#include <jvmti.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

enum { MAX_SAMPLES = 20000, MAX_FRAMES = 512, PERIOD_MICROSECONDS = 4000 };

// AsyncGetCallTrace is exported, but is in no header.
typedef struct {
    jint index;
    jmethodID method;
} CallFrame;

typedef struct {
    JNIEnv *thread;
    jint count;
    CallFrame *frames;
} CallTrace;

static struct {
    int tid, count;
    CallFrame frames[MAX_FRAMES];
} samples[MAX_SAMPLES];
static atomic_int sample_count;
static JavaVM *machine;
static FILE *output;
static void (*get_call_trace)(CallTrace *trace, jint depth, void *context);

static void take_sample(int signal, siginfo_t *info, void *context) {
    (void)signal, (void)info;
    int index = sample_count++;
    if (index >= MAX_SAMPLES)
        return;
    CallTrace trace = {.frames = samples[index].frames};
    if ((*machine)->GetEnv(machine, (void **)&trace.thread, JNI_VERSION_1_8) == JNI_OK)
        get_call_trace(&trace, MAX_FRAMES, context);
    samples[index].tid = gettid();
    samples[index].count = trace.count;
}

// A method has an id only once somebody has asked for it.
static void give_ids(jvmtiEnv *tool, JNIEnv *jni, jthread thread, jclass class) {
    (void)jni, (void)thread;
    jint count = 0;
    jmethodID *methods = NULL;
    (*tool)->GetClassMethods(tool, class, &count, &methods);
}

static void set_period(long microseconds) {
    setitimer(ITIMER_PROF, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

static void begin(jvmtiEnv *tool, JNIEnv *jni, jthread thread) {
    jint count = 0;
    jclass *classes = NULL;
    (*tool)->GetLoadedClasses(tool, &count, &classes);
    for (jint i = 0; i < count; i++)
        give_ids(tool, jni, thread, classes[i]);
    sigaction(SIGPROF,
              &(struct sigaction){.sa_sigaction = take_sample, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
    set_period(PERIOD_MICROSECONDS);
}

static void write_method(jvmtiEnv *tool, jmethodID method) {
    jclass class = NULL;
    char *class_name = NULL, *name = NULL;
    if ((*tool)->GetMethodDeclaringClass(tool, method, &class) ||
        (*tool)->GetClassSignature(tool, class, &class_name, NULL) ||
        (*tool)->GetMethodName(tool, method, &name, NULL, NULL))
        fputs(" ?", output);
    else
        fprintf(output, " %s%s", class_name, name);
}

static void end(jvmtiEnv *tool, JNIEnv *jni) {
    (void)jni;
    set_period(0);
    for (int i = 0; i < sample_count && i < MAX_SAMPLES; i++) {
        fprintf(output, samples[i].count > 0 ? "%d" : "%d ?", samples[i].tid);
        for (int frame = 0; frame < samples[i].count; frame++)
            write_method(tool, samples[i].frames[frame].method);
        fputc('\n', output);
    }
    fclose(output);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    jvmtiEnv *tool = NULL;
    machine = vm;
    output = fopen(options, "we");
    *(void **)&get_call_trace = dlsym(RTLD_DEFAULT, "AsyncGetCallTrace");
    if (!output || !get_call_trace || (*vm)->GetEnv(vm, (void **)&tool, JVMTI_VERSION_1_2))
        return JNI_ERR;
    // AsyncGetCallTrace refuses to work unless somebody listens for ClassLoad.
    jvmtiEventCallbacks callbacks = {
        .VMInit = begin, .VMDeath = end, .ClassLoad = give_ids, .ClassPrepare = give_ids};
    (*tool)->SetEventCallbacks(tool, &callbacks, sizeof callbacks);
    const jvmtiEvent events[] = {JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_CLASS_LOAD,
                                 JVMTI_EVENT_CLASS_PREPARE};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++)
        (*tool)->SetEventNotificationMode(tool, JVMTI_ENABLE, events[i], NULL);
    return JNI_OK;
}
