#include "encoding.h"

bool sb_request(Bytes method, Bytes argument, Request *request) {
    if (!IS(method, "http1")) {
        return false;
    }
    request->method = sb_take_bytes(&argument);
    request->path = sb_take_bytes(&argument);
    request->fields = sb_take_entries(&argument);
    request->content_type = sb_take_bytes(&argument);
    request->body = sb_take_bytes(&argument);
    return argument.data;
}

Bytes sb_field(const Request *request, Bytes name) {
    for (size_t index = 0; index < request->fields.count; index++) {
        if (sb_equal(request->fields.items[index].key, name)) {
            return request->fields.items[index].value;
        }
    }
    return TEXT("");
}

static Response page(uint16_t status, Bytes content_type, Bytes location, Bytes body) {
    return DONE(JOIN(sb_encode_integer(status, 2), sb_encode_bytes(content_type),
                     sb_encode_bytes(location), sb_encode_bytes(body)));
}

Response sb_page(uint16_t status, Bytes content_type, Bytes body) {
    return page(status, content_type, NOTHING, body);
}

Response sb_html(uint16_t status, Bytes html) {
    return sb_page(status, TEXT("text/html; charset=utf-8"), html);
}

Response sb_redirect(Bytes location) {
    return page(303, NOTHING, location, NOTHING);
}

static Bytes escape(uint8_t byte) {
    bool is_markup = byte == '&' || byte == '<' || byte == '>' || byte == '"' || byte == '\'';
    return is_markup ? JOIN(TEXT("&#"), sb_number(byte), TEXT(";")) : NOTHING;
}

Bytes sb_escape(Bytes text) {
    return sb_replace(text, escape);
}
