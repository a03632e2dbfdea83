#include "runtime/load/own_btf.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>

int own_btf_load(uint32_t value_size) {
    struct btf *btf = btf__new_empty();
    if (!btf)
        return -ENOMEM;
    btf__add_int(btf, "int", sizeof(int32_t), BTF_INT_SIGNED);
    btf__add_int(btf, "long", sizeof(int64_t), BTF_INT_SIGNED);
    btf__add_int(btf, "byte", 1, 0);
    btf__add_array(btf, OWN_TYPE_INT, OWN_TYPE_BYTE, value_size);
    btf__add_func_proto(btf, OWN_TYPE_LONG);
    btf__add_func(btf, "useq", BTF_FUNC_STATIC, OWN_TYPE_PROTOTYPE);
    btf__add_func_proto(btf, OWN_TYPE_LONG);
    static const char *const parameters[] = {"first", "second", "third", "fourth", "fifth"};
    for (size_t i = 0; i < sizeof parameters / sizeof *parameters; i++)
        btf__add_func_param(btf, parameters[i], OWN_TYPE_LONG);
    int last = btf__add_func(btf, "useq_stack", BTF_FUNC_GLOBAL, OWN_TYPE_GLOBAL_PROTOTYPE);
    uint32_t size = 0;
    const void *bytes = last == OWN_TYPE_GLOBAL_FUNCTION ? btf__raw_data(btf, &size) : NULL;
    int fd = bytes ? bpf_btf_load(bytes, size, NULL) : -ENOMEM;
    btf__free(btf);
    return fd;
}
