#include "option_values.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "settings.h"
#include "terminal.h"

int as_flag(const option_row *row, const char *value, void *field)
{
    (void)row, (void)value;
    *(bool *)field = true;
    return DONE;
}

int as_text(const option_row *row, const char *value, void *field)
{
    if (!*value) return misuse("--%s is empty; give its %s", row->name, row->value);
    *(const char **)field = value;
    return DONE;
}

static size_t length_of(const char *const *list)
{
    size_t count = 0;
    while (list[count])
        count++;
    return count;
}

int as_list(const option_row *row, const char *value, void *field)
{
    const char **list = field;
    const size_t count = length_of(list);
    if (count == MOST_REPEATS)
        return misuse("--%s may be given at most %d times", row->name, MOST_REPEATS);
    return as_text(row, value, &list[count]);
}

int as_assignment(const option_row *row, const char *value, void *field)
{
    if (*value == '=' || !strchr(value, '='))
        return misuse("--%s takes %s, not \"%s\"", row->name, row->value, value);
    return as_list(row, value, field);
}

static bool read_digits(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return *text >= '0' && *text <= '9' && !*end && errno == 0;
}

int as_count(const option_row *row, const char *value, void *field)
{
    uint64_t number;
    if (!read_digits(value, &number) || (double)number < row->min || (double)number > row->max)
        return misuse("--%s takes a whole number from %.0f to %.0f, not \"%s\"", row->name,
                      row->min, row->max, value);
    *(uint32_t *)field = (uint32_t)number;
    return DONE;
}

int as_seed(const option_row *row, const char *value, void *field)
{
    optional_seed *seed = field;
    seed->given = true;
    if (read_digits(value, &seed->value)) return DONE;
    return misuse("--%s takes a whole number from 0 to 2^64 - 1, not \"%s\"", row->name, value);
}

int as_seed_or_negative(const option_row *row, const char *value, void *field)
{
    uint64_t size;
    if (*value != '-' || !read_digits(value + 1, &size)) return as_seed(row, value, field);
    *(optional_seed *)field = (optional_seed){ 0 };
    return DONE;
}

int as_float(const option_row *row, const char *value, void *field)
{
    double number;
    if (!read_number(value, row->min, row->max, &number))
        return misuse("--%s takes a number from %g to %g, not \"%s\"", row->name, row->min,
                      row->max, value);
    *(float *)field = (float)number;
    return DONE;
}

int as_choice(const option_row *row, const char *value, void *field)
{
    const int index = choice_index(row->value, value);
    if (index < 0) return misuse("--%s takes %s, not \"%s\"", row->name, row->value, value);
    *(uint32_t *)field = index;
    return DONE;
}

int as_form(const option_row *row, const char *value, void *field)
{
    uint32_t bit = 0;
    TRY(as_choice(row, value, &bit));
    const option_row all = { .name = row->name, .value = "audio|latents|codes|hints" };
    TRY(as_choice(&all, value, &bit));
    *(uint32_t *)field = 1u << bit;
    return DONE;
}

/* The choices are the formats of audio and then those of arrays, so `field` is the whole
 * request. */
int as_decoded_format(const option_row *row, const char *value, void *field)
{
    request *r = field;
    uint32_t index = 0;
    TRY(as_choice(row, value, &index));
    r->writer_options.format = index <= UTTER_FORMAT_M4A ? index : 0;
    r->file_options.array_format = index <= UTTER_FORMAT_M4A ? 0 : index - UTTER_FORMAT_M4A;
    return DONE;
}

/* A converted file stores q16 as F16, which is the name that other programs use. */
int as_precision(const option_row *row, const char *value, void *field)
{
    return as_choice(row, strcasecmp(value, "f16") == 0 ? "q16" : value, field);
}

/* The value joins the list of --set, so that the last of either kind wins. */
int as_setting(const option_row *row, const char *value, void *field)
{
    request *r = field;
    const utter_setting *s = settings_find(UTTER_CAN_COMPLETE | UTTER_CAN_COMPOSE, row->setting);
    if (!s) return misuse("no text model has --%s; leave it out", row->name);
    char flag[SETTING_BYTES];
    snprintf(flag, sizeof flag, "--%s", row->name);
    utter_setting as_typed = *s; /* Messages use the name that the user typed. */
    as_typed.name = flag;
    double number;
    if (read_number(value, -INFINITY, 0, &number) && number < 0 && !isnan(row->if_negative))
        number = fmin(row->if_negative, s->max);
    else
        TRY(setting_read(&as_typed, value, &number));

    const size_t count = length_of(r->settings);
    if (count == MOST_REPEATS) return misuse("give at most %d settings", MOST_REPEATS);
    snprintf(r->spelled_settings[count], SETTING_BYTES, "%s=%.17g", s->name, number);
    r->settings[count] = r->spelled_settings[count];
    return DONE;
}

/* A model runs on one device, so the number of layers only chooses the device. In llama.cpp -1 is
 * all layers. */
int as_gpu_layers(const option_row *row, const char *value, void *field)
{
    uint64_t layers;
    if (!read_digits(value + (*value == '-'), &layers))
        return misuse("--%s takes a whole number, not \"%s\"", row->name, value);
    *(const char **)field = layers ? "gpu" : "cpu";
    return DONE;
}

int as_port(const option_row *row, const char *value, void *field)
{
    (void)value, (void)field;
    return misuse("--%s is not supported; use `utter serve -m MODEL --port PORT`, or -i, which "
                  "takes turns on stdin",
                  row->name);
}

/* Each --part belongs to the model before it, so `field` is the whole request. */
int as_served_model(const option_row *row, const char *value, void *field)
{
    request *r = field;
    const size_t index = length_of(r->serving.models);
    TRY(as_list(row, value, r->serving.models));
    r->serving.first_part[index] = index ? length_of(r->parts) : 0;
    return DONE;
}
