// The application runner for a native Execution.
#include "forward.h"
#include "services.h"

i32 runner_builtin(const u8 *name, size_t name_length, u32 version) {
    return (i32)FORWARD(ASK, BUILTIN, IN_BYTES(name, name_length), NUMBER(version));
}

i32 runner_load(const u8 *module, size_t length) {
    return (i32)FORWARD(ASK, LOAD, IN_BYTES(module, length));
}

void runner_unload(i32 application) {
    FORWARD(POST, UNLOAD, NUMBER(application));
}

void runner_reset(void) {
    forward(POST, RESET, NULL, 0);
}

// The fuel lies just before the scratch, so one command fetches both.
static void fetch(u32 address, i64 *fuel, u8 *scratch, u32 length) {
    proxy_send((Command){.kind = READ_MEMORY, .first = address, .second = sizeof *fuel + length});
    proxy_receive(fuel, sizeof *fuel);
    proxy_receive(scratch, length);
}

static void return_from_service(Served served) {
    i64 result = served.gives == GIVES_NONE ? -1 : -2;
    if (served.gives == GIVES_BYTES) {
        // Above the stack's top it lasts until the next service, which is all that it must.
        proxy_write(proxy_top, served.bytes.data, served.bytes.length);
        result = (i64)served.bytes.length << 32 | proxy_top;
    }
    proxy_send((Command){
        .kind = RETURN_FROM_SERVICE, .first = (u32)result, .second = (u32)((u64)result >> 32)});
}

u32 runner_run(i32 application, u32 entry, const u8 *input, size_t input_length, u8 *scratch,
               size_t scratch_length, i64 *fuel) {
    u32 top = proxy_top;
    u32 input_address = proxy_push(input, input_length);
    u32 fuel_address = proxy_push(fuel, sizeof *fuel);
    u32 scratch_address = proxy_reserve(scratch_length);
    proxy_send((Command){ASK,
                         RUN,
                         7,
                         {(u32)application, entry, input_address, (u32)input_length,
                          scratch_address, (u32)scratch_length, fuel_address}});
    for (;;) {
        Event event;
        proxy_receive(&event, sizeof event);
        fetch(fuel_address, fuel, scratch, event.a_length + event.b_length);
        if (!event.is_service) {
            proxy_top = top;
            return event.value;
        }
        Served served = serve_application(event.value, event.a_length, event.b_length);
        proxy_write(fuel_address, fuel, sizeof *fuel);
        return_from_service(served);
    }
}
