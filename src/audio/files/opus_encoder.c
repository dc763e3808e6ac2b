/* Opus in Ogg (RFC 7845), through libopus and libogg. libsndfile has no way to set the encoder's
 * effort, and its fixed one takes longer than a fast voice's speech. */
#include <opus.h>
#include <stdlib.h>
#include <string.h>

#include "audio/files/encoder.h"
#include "audio/files/tagger.h"
#include "base/random.h"

enum {
    GRANULE_RATE = 48000, /* Positions in a stream count at this rate, whatever the input's. */
    PACKETS_A_SECOND = 50,
    LONGEST_PACKET = 1276, /* bytes */
    STREAM_PAGE_PACKETS = 3,
    SURE_SPEECH_PACKETS = 2 * PACKETS_A_SECOND,
};

typedef struct {
    compressor compressor;
    tagger tagger;
    OpusEncoder *opus;
    ogg_stream_state ogg;
    size_t channels, packet_size; /* in samples, like the next two */
    size_t held, delay;
    uint64_t taken, encoded; /* samples */
    int page_packets, waiting_packets;
    int speech_packets; /* in a row, up to SURE_SPEECH_PACKETS */
    int16_t samples[GRANULE_RATE / PACKETS_A_SECOND * MOST_OUTPUT_CHANNELS];
} encoder;

static utter_status check_opus(int result)
{
    if (result >= 0) return UTTER_OK;
    if (result == OPUS_ALLOC_FAIL) return fail_memory();
    return fail(UTTER_EIO, "the Opus encoder failed (%s); write WAV instead",
                opus_strerror(result));
}

static utter_status tune(encoder *c, int bit_rate, int complexity)
{
    TRY(check_opus(opus_encoder_ctl(c->opus, OPUS_SET_BITRATE_REQUEST, bit_rate)));
    return check_opus(opus_encoder_ctl(c->opus, OPUS_SET_COMPLEXITY_REQUEST, complexity));
}

/* Only the voices of these rates are so fast that the encoder's time matters. */
static bool may_be_a_voice(const encoding *e)
{
    return e->channels == 1 && e->rate <= 24000;
}

/* For speech, complexity 5 at 56 kbit/s has the PESQ score of complexity 10 at 48, in 55% of the
 * time. But libopus tells speech from music only from complexity 7 up, so the change waits for its
 * verdict, which a packet's first bit shows (RFC 6716, section 3.1). */
static utter_status adapt_to_speech(encoder *c, const uint8_t *packet)
{
    if (!may_be_a_voice(c->tagger.encoding) || c->speech_packets == SURE_SPEECH_PACKETS)
        return UTTER_OK;
    c->speech_packets = packet[0] & 0x80 ? 0 : c->speech_packets + 1;
    if (c->speech_packets < SURE_SPEECH_PACKETS) return UTTER_OK;
    TRY(check_opus(opus_encoder_ctl(c->opus, OPUS_SET_SIGNAL_REQUEST, OPUS_SIGNAL_VOICE)));
    return tune(c, 56000, 5);
}

static int64_t granules_of(const encoder *c, uint64_t samples)
{
    return (int64_t)(samples / c->channels * (GRANULE_RATE / c->tagger.encoding->rate));
}

static utter_status send_packet(encoder *c, ogg_packet packet, bool ends_page)
{
    if (ogg_stream_packetin(&c->ogg, &packet) != 0) return fail_memory();
    for (ogg_page page; ends_page && ogg_stream_flush_fill(&c->ogg, &page, UINT16_MAX);) {
        TRY(tagger_append(&c->tagger, page.header, (size_t)page.header_len));
        TRY(tagger_append(&c->tagger, page.body, (size_t)page.body_len));
    }
    return UTTER_OK;
}

/* The tagger replaces the second packet, which is for tags. */
static utter_status send_headers(encoder *c)
{
    enum { CHANNELS_AT = 9, PRE_SKIP_AT = 10, RATE_AT = 12, SIZE = 19 };
    uint8_t head[SIZE] = "OpusHead\1";
    head[CHANNELS_AT] = (uint8_t)c->channels;
    for (int i = 0; i < 2; i++) { /* Both numbers are little-endian, and below 2^16. */
        head[PRE_SKIP_AT + i] = (uint8_t)(granules_of(c, c->delay) >> 8 * i);
        head[RATE_AT + i] = (uint8_t)(c->tagger.encoding->rate >> 8 * i);
    }
    TRY(send_packet(c, (ogg_packet){ .packet = head, .bytes = SIZE }, true));
    return send_packet(c, (ogg_packet){ .packet = head, .bytes = 1 }, true);
}

/* Pads the held samples with silence. The last packet's position tells a player where to stop. */
static utter_status encode_packet(encoder *c, bool is_last)
{
    uint8_t bytes[LONGEST_PACKET];
    memset(c->samples + c->held, 0, (c->packet_size - c->held) * sizeof *c->samples);
    const int size =
        opus_encode(c->opus, c->samples, (int)(c->packet_size / c->channels), bytes, sizeof bytes);
    TRY(check_opus(size));
    TRY(adapt_to_speech(c, bytes));
    c->held = 0;
    c->encoded += c->packet_size;
    c->waiting_packets = (c->waiting_packets + 1) % c->page_packets;
    const int64_t end = granules_of(c, is_last ? c->taken + c->delay : c->encoded);
    return send_packet(c, (ogg_packet){ bytes, size, .e_o_s = is_last, .granulepos = end },
                       is_last || c->waiting_packets == 0);
}

static utter_status write_encoder(compressor *base, const float *samples, size_t count)
{
    encoder *c = (encoder *)base;
    if (c->taken == 0) TRY(send_headers(c));
    c->taken += count;
    for (size_t i = 0; i < count; i++) {
        c->samples[c->held++] = sample_to_s16(samples[i]);
        if (c->held == c->packet_size) TRY(encode_packet(c, false));
    }
    return UTTER_OK;
}

static utter_status finish_encoder(compressor *base)
{
    encoder *c = (encoder *)base;
    if (c->held + c->delay > c->packet_size) TRY(encode_packet(c, false));
    return encode_packet(c, true);
}

static void free_encoder(compressor *base)
{
    encoder *c = (encoder *)base;
    if (c->opus) opus_encoder_destroy(c->opus);
    ogg_stream_clear(&c->ogg);
    tagger_free(&c->tagger);
    free(c);
}

utter_status opus_compressor_open(encoding *e, compressor **out)
{
    encoder *c = calloc(1, sizeof *c);
    if (!c) return fail_memory();
    c->compressor = (compressor){ write_encoder, finish_encoder, free_encoder };
    *out = &c->compressor;
    c->tagger.encoding = e;
    c->channels = e->channels;
    c->packet_size = e->rate / PACKETS_A_SECOND * c->channels;
    c->page_packets = destination_is_stream(&e->to) ? STREAM_PAGE_PACKETS : PACKETS_A_SECOND;
    if (ogg_stream_init(&c->ogg, (int)(random_seed() & INT32_MAX)) != 0) return fail_memory();

    int error;
    opus_int32 delay = 0;
    c->opus = opus_encoder_create((int)e->rate, (int)e->channels, OPUS_APPLICATION_AUDIO, &error);
    TRY(check_opus(error));
    TRY(check_opus(opus_encoder_ctl(c->opus, OPUS_GET_LOOKAHEAD_REQUEST, &delay)));
    c->delay = (size_t)delay * c->channels;
    return tune(c, 48000 * (int)e->channels, may_be_a_voice(e) ? 7 : 10);
}
