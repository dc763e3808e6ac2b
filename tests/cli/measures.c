#include "cli/measures.h"

#include <string.h>

json_t *parse_measures(const process *p)
{
    assert_ptr_equal(strchr(p->errors.data, '\n'), p->errors.data + p->errors.size - 1);
    json_t *measures = json_loads(p->errors.data, JSON_DECODE_INT_AS_REAL, NULL);
    if (!measures) fail_test("not JSON: %s", p->errors.data);
    return measures;
}

double number(const json_t *measures, const char *key)
{
    const json_t *value = json_object_get(measures, key);
    require(json_is_number(value));
    return json_number_value(value);
}

const char *string(const json_t *measures, const char *key)
{
    const char *value = json_string_value(json_object_get(measures, key));
    require(value);
    return value;
}
