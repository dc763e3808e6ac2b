#include "family/codec_decoder.h"

#include "nn/probe.h"

enum { MOST_FRAMES = 64, MOST_CODEBOOKS = 8 };

typedef struct {
    codec_decoder decoder;
    codec_request request;
    size_t frames;
} loading;

static utter_status record(void *user, net *n)
{
    const codec_decoder *d = &((const loading *)user)->decoder;
    return d->record(d->model, n, d->user);
}

static utter_status make_input(void *user, buffer *input)
{
    loading *l = user;
    const codec *c = l->decoder.model;
    l->frames = (size_t)MIN(MOST_FRAMES, ceil(l->decoder.probe_seconds * c->sample_rate / c->hop));
    l->request.codebooks = MIN(MOST_CODEBOOKS, c->codebooks);
    if (l->decoder.family->codec->gives_hints)
        return probe_noise(l->frames * c->latent_width, 1, input);
    return probe_ids(l->frames * l->request.codebooks, c->entries, input);
}

static utter_status start_decoding(const loading *l, const buffer *input, flow **chain)
{
    const codec_family *kind = l->decoder.family->codec;
    const codec *c = l->decoder.model;
    TRY(flow_from_array(chain, input->data, l->frames,
                        kind->gives_hints ? c->latent_width : l->request.codebooks));
    if (!kind->gives_hints) TRY(kind->append(c, STEP_DEQUANTISE, &l->request, chain));
    return kind->append(c, STEP_DECODE, &l->request, chain);
}

static utter_status probe(void *user, const buffer *input, probe_output *out)
{
    flow *chain = NULL;
    const utter_status status = start_decoding(user, input, &chain);
    return probe_drain(chain, status, out);
}

utter_status codec_load_decoder(net *n, codec_decoder decoder)
{
    const measured_network network = { decoder.family->name, OUTPUT_SOUND, record, probe,
                                       make_input };
    return net_record_measured(n, &network,
                               &(loading){ decoder, .request.how.backend = n->backend });
}
