#include "applications.h"

#include "grants.h"
#include "tables.h"

Application application_in(const Entry *entry) {
    Reader reader = read_entry(entry);
    Application application = {.name = entry_name(entry)};
    READ(&reader, application.number);
    READ(&reader, application.version);
    application.module = read_optional_digest(&reader);
    application.wake_at = read_optional_u64(&reader);
    ensure(is_decoded(&reader));
    return application;
}

bool find_application(Bytes name, Application *application) {
    const Entry *entry = map_get(TABLE_APPLICATIONS, name);
    *application = entry ? application_in(entry) : (Application){.name = name};
    return entry != NULL;
}

void put_application(const Application *application) {
    static Buffer value;
    buffer_set(&value, PARTS(U32(application->number), U32(application->version)));
    write_optional_digest(&value, application->module);
    write_optional_u64(&value, application->wake_at);
    map_put(TABLE_APPLICATIONS, application->name, PARTS(buffer_bytes(&value)));
}

void install_built_ins(void) {
    put_application(&(Application){.name = STORE, .number = 0, .version = 1});
}

// A deployed application gets less, so it cannot take the room that the store's deletes need.
u64 ceiling(const Application *application, u64 quota) {
    return quota + quota / (application->module.present ? 16 : 8);
}
