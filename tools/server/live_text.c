#include "server/live_text.h"

#include <math.h>
#include <string.h>
#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "server/clock.h"

enum { BYTES_A_SECOND = 14, BYTES_FOR_A_DIGIT = 5 }; /* of text, when it is spoken */

/* In seconds. */
#define LULL 0.3        /* longer than the wait between the tokens "example", "." and "com" */
#define HEAD_START 0.5  /* for making the next sound before the listener runs out */
#define USUAL_REPLY 5.0 /* of sound */

double seconds_to_say(const char *text)
{
    double seconds = 0;
    for (const char *c = text; *c; c++)
        seconds += (*c >= '0' && *c <= '9' ? BYTES_FOR_A_DIGIT : 1.0) / BYTES_A_SECOND;
    return seconds;
}

size_t count_characters(const char *text)
{
    size_t count = 0;
    for (const char *c = text; *c; c++)
        count += (*c & 0xC0) != 0x80;
    return count;
}

bool is_blank(const char *text)
{
    enum { BYTE_ORDER_MARK = 0xFEFF };
    for (int32_t at = 0; text[at];) {
        UChar32 c;
        U8_NEXT((const uint8_t *)text, at, -1, c);
        if (!u_isUWhiteSpace(c) && c != BYTE_ORDER_MARK) return false;
    }
    return true;
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* A token may stop within a word. Text that ends with a space, or has several words, does not. */
static bool is_token(const char *text)
{
    return !strchr(text + strspn(text, " "), ' ');
}

void live_text_write(live_text *t, const char *text)
{
    pthread_mutex_lock(&t->lock);
    bytes_add(&t->waiting, text, strlen(text));
    t->seconds += seconds_to_say(text);
    t->settled_at = clock_now() + (is_token(text) && strcmp(text, " ") != 0 ? LULL : 0);
    pthread_cond_signal(&t->changed);
    pthread_mutex_unlock(&t->lock);
}

static void set_flag(live_text *t, bool *flag)
{
    pthread_mutex_lock(&t->lock);
    *flag = true;
    pthread_cond_signal(&t->changed);
    pthread_mutex_unlock(&t->lock);
}

void live_text_end(live_text *t)
{
    set_flag(t, &t->has_ended);
}

void live_text_abandon(live_text *t)
{
    set_flag(t, &t->is_abandoned);
}

void live_text_free(live_text *t)
{
    pthread_cond_destroy(&t->changed);
    pthread_mutex_destroy(&t->lock);
    bytes_free(&t->waiting);
}

/* ---- Speaking -------------------------------------------------------------------------------- */

double live_text_forecast(live_text *t)
{
    pthread_mutex_lock(&t->lock);
    const double seconds = t->has_ended ? t->seconds : fmax(t->seconds, USUAL_REPLY);
    pthread_mutex_unlock(&t->lock);
    return seconds;
}

/* A condition's own clock is the calendar's, and only some systems let that be changed. */
static void wait_at_most(live_text *t, double seconds)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    const int64_t nanoseconds = end.tv_nsec + (int64_t)(1e9 * seconds);
    end.tv_sec += nanoseconds / 1000000000;
    end.tv_nsec = nanoseconds % 1000000000;
    pthread_cond_timedwait(&t->changed, &t->lock, &end);
}

void live_text_await(live_text *t)
{
    pthread_mutex_lock(&t->lock);
    while (!t->waiting.size && !t->waiting.failed && !t->has_ended && !t->is_abandoned &&
           !t->is_in_lull) {
        const double left = fmax(t->settled_at, t->heard_at - HEAD_START) - clock_now();
        if (t->is_flushed)
            pthread_cond_wait(&t->changed, &t->lock);
        else if (left > 0)
            wait_at_most(t, left);
        else
            t->is_in_lull = true;
    }
    pthread_mutex_unlock(&t->lock);
    t->excused = t->heard_at > 0 ? clock_now() - t->heard_at : 0;
}

bool live_text_feed(live_text *t, utter_stream *stream, problem *p)
{
    pthread_mutex_lock(&t->lock);
    bytes text = t->waiting;
    t->waiting = (bytes){ 0 };
    const bool has_ended = t->has_ended;
    pthread_mutex_unlock(&t->lock);

    const bool flushes = t->is_in_lull && !text.size;
    t->is_flushed = flushes || (t->is_flushed && !text.size);
    t->is_in_lull = false;
    utter_status status = text.size ? utter_stream_write(stream, text.data, text.size) : UTTER_OK;
    if (status == UTTER_OK && flushes) status = utter_stream_flush(stream, UTTER_FLUSH_IF_FINISHED);
    if (status == UTTER_OK && has_ended) status = utter_stream_end(stream);
    const bool ok = bytes_whole(&text, p) && succeeds(p, "input", status);
    bytes_free(&text);
    return ok;
}

size_t live_text_hear(live_text *t, const float *samples, size_t count, uint32_t rate)
{
    size_t skipped = 0;
    while (skipped < count && (double)skipped < t->excused * rate && samples[skipped] == 0)
        skipped++;
    t->excused = skipped == count ? t->excused - (double)skipped / rate : 0;
    if (skipped < count)
        t->heard_at = fmax(t->heard_at, clock_now()) + (double)(count - skipped) / rate;
    return skipped;
}
