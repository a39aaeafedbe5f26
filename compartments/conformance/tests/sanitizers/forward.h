// Lets a native process call a keep's imports, by commands to `proxy.wat` over descriptor 1.
// Every byte that an import reads or writes passes through stdio, where the sanitizer checks it.
#pragma once

#include "bytes.h"

// In the order of the proxy's table.
typedef enum {
    RANDOM_GET,
    OPTIONS_OPEN,
    OPTIONS_SET,
    OPTIONS_CLOSE,
    ARRAY_OUTPUT_PULL,
    SYMMETRIC_KEY_IMPORT,
    SYMMETRIC_KEY_CLOSE,
    SYMMETRIC_STATE_OPEN,
    SYMMETRIC_STATE_ABSORB,
    SYMMETRIC_STATE_SQUEEZE,
    SYMMETRIC_STATE_SQUEEZE_TAG,
    SYMMETRIC_STATE_ENCRYPT,
    SYMMETRIC_STATE_DECRYPT,
    SYMMETRIC_STATE_CLOSE,
    SYMMETRIC_TAG_PULL,
    KEYPAIR_IMPORT,
    PUBLICKEY_IMPORT,
    PUBLICKEY_FROM_SECRETKEY,
    PUBLICKEY_EXPORT,
    PUBLICKEY_CLOSE,
    SECRETKEY_IMPORT,
    SECRETKEY_CLOSE,
    SIGNATURE_IMPORT,
    SIGNATURE_EXPORT,
    SIGNATURE_CLOSE,
    SIGNATURE_STATE_OPEN,
    SIGNATURE_STATE_UPDATE,
    SIGNATURE_STATE_SIGN,
    SIGNATURE_STATE_CLOSE,
    SIGNATURE_VERIFICATION_STATE_OPEN,
    SIGNATURE_VERIFICATION_STATE_UPDATE,
    SIGNATURE_VERIFICATION_STATE_VERIFY,
    SIGNATURE_VERIFICATION_STATE_CLOSE,
    KX_DH,
    BUILTIN,
    LOAD,
    RUN,
    UNLOAD,
    RESET,
} Function;

typedef enum { WRITE_MEMORY, READ_MEMORY, ASK, POST, RETURN_FROM_SERVICE } CommandKind;

typedef struct {
    u32 kind;
    u32 first, second; // An address and a length; a function and a count; or a service's result.
    u32 arguments[7];
} Command;

typedef struct {
    u32 is_service;
    u32 value; // What the function returned, or the service's number.
    u32 a_length, b_length;
} Event;

// The proxy's memory is used as a stack. This is where its free part starts.
extern u32 proxy_top;

u32 proxy_reserve(size_t length);
void proxy_write(u32 address, const void *data, size_t length);
u32 proxy_push(const void *data, size_t length);
void proxy_send(Command command);

// Takes an event, or the bytes that READ_MEMORY asked for.
void proxy_receive(void *data, size_t length);

// A number, or a pointer to bytes that the function reads or writes.
typedef struct {
    u32 number;
    const void *in;
    void *out;
    size_t length;
} Argument;

#define NUMBER(value) {.number = (u32)(value)}
#define IN(data, size) {.in = data, .length = size}
#define OUT(data, size) {.out = data, .length = size}
#define IN_BYTES(data, size) IN(data, size), NUMBER(size)
#define OUT_BYTES(data, size) OUT(data, size), NUMBER(size)
#define RESULT(pointer) OUT(pointer, sizeof *(pointer))

// ASK waits for the result. POST does not, and gives 0: the proxy traps on any other result.
u32 forward(CommandKind kind, Function function, const Argument *arguments, u32 count);
#define FORWARD(kind, function, ...) \
    forward(kind, function, (Argument[]){__VA_ARGS__}, COUNT(((Argument[]){__VA_ARGS__})))
