#define _POSIX_C_SOURCE 200809L
#include "forward.h"

#include <stdio.h>
#include <stdlib.h>

u32 proxy_top = 128;

static void check(bool is_connected) {
    if (!is_connected) {
        fputs("the proxy has halted: an import was misused\n", stderr);
        exit(EXIT_FAILURE);
    }
}

static void send_bytes(const void *data, size_t length) {
    check(fwrite(data, 1, length, stdout) == length);
}

void proxy_send(Command command) {
    send_bytes(&command, sizeof command);
}

void proxy_receive(void *data, size_t length) {
    static FILE *replies;
    if (!replies) {
        replies = fdopen(fileno(stdout), "r");
    }
    check(replies && fflush(stdout) == 0 && fread(data, 1, length, replies) == length);
}

u32 proxy_reserve(size_t length) {
    u32 address = proxy_top;
    proxy_top += (u32)(length + 7) / 8 * 8;
    return address;
}

void proxy_write(u32 address, const void *data, size_t length) {
    proxy_send((Command){.kind = WRITE_MEMORY, .first = address, .second = (u32)length});
    send_bytes(data, length);
}

u32 proxy_push(const void *data, size_t length) {
    u32 address = proxy_reserve(length);
    proxy_write(address, data, length);
    return address;
}

u32 forward(CommandKind kind, Function function, const Argument *arguments, u32 count) {
    u32 top = proxy_top;
    Command call = {.kind = kind, .first = function, .second = count};
    for (u32 index = 0; index < count; index++) {
        Argument argument = arguments[index];
        call.arguments[index] = argument.in    ? proxy_push(argument.in, argument.length)
                                : argument.out ? proxy_reserve(argument.length)
                                               : argument.number;
    }
    proxy_send(call);
    proxy_top = top;
    if (kind == POST) {
        return 0;
    }
    for (u32 index = 0; index < count; index++) {
        if (arguments[index].out) {
            u32 address = call.arguments[index], length = (u32)arguments[index].length;
            proxy_send((Command){.kind = READ_MEMORY, .first = address, .second = length});
        }
    }
    Event returned;
    proxy_receive(&returned, sizeof returned);
    for (u32 index = 0; index < count; index++) {
        if (arguments[index].out) {
            proxy_receive(arguments[index].out, arguments[index].length);
        }
    }
    return returned.value;
}
