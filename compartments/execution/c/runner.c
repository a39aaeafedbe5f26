#include "runner.h"

#include "tables.h"

// Two applications never share a handle, even for the same code: they would share an instance.
// An import or an undone deploy can give a number other code, so the hash is compared too.
typedef struct {
    u32 number;
    Digest module;
    i32 handle;
} Loaded;

// An upgrade holds its old code and its new.
static Loaded loaded[MAX_APPLICATIONS + 1];
static size_t loaded_count;

static bool is_for(const Loaded *code, const Application *application) {
    return application->module.present && code->number == application->number &&
           SAME(code->module, application->module.value);
}

static const Loaded *find_loaded(const Application *application) {
    for (size_t index = 0; index < loaded_count; index++) {
        if (is_for(&loaded[index], application)) {
            return &loaded[index];
        }
    }
    return NULL;
}

static bool is_deployed(const Loaded *code) {
    FOR_EACH_ENTRY (entry, TABLE_APPLICATIONS) {
        Application application = application_in(entry);
        if (is_for(code, &application)) {
            return true;
        }
    }
    return false;
}

// Code that is still deployed stays, since dropping its instance would change what it burns.
static void unload_what_is_gone(void) {
    size_t kept = 0;
    for (size_t index = 0; index < loaded_count; index++) {
        if (is_deployed(&loaded[index])) {
            loaded[kept++] = loaded[index];
        } else {
            runner_unload(loaded[index].handle);
        }
    }
    loaded_count = kept;
}

i32 compile(Bytes module) {
    unload_what_is_gone();
    return runner_load(module.data, module.length);
}

void adopt_handle(const Application *application, i32 handle) {
    if (find_loaded(application)) {
        runner_unload(handle);
        return;
    }
    ensure(loaded_count < COUNT(loaded));
    loaded[loaded_count++] = (Loaded){application->number, application->module.value, handle};
}

i32 handle_of(const Application *application) {
    const Loaded *code = find_loaded(application);
    if (code) {
        return code->handle;
    }
    bool is_built_in = !application->module.present;
    Bytes name = application->name;
    i32 handle =
        is_built_in
            ? runner_builtin(name.data, name.length, application->version)
            : compile(read_entry(map_get(TABLE_CODE, BIG_ENDIAN_U32(application->number))).rest);
    // Answering with an error would set this keep apart from those that can run it.
    ensure(handle >= 0);
    if (!is_built_in) {
        adopt_handle(application, handle);
    }
    return handle;
}
