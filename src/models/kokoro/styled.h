/* StyleTTS 2's layers, whose norms take their scale and shift from a row of style. */
#ifndef UTTER_KOKORO_STYLED_H
#define UTTER_KOKORO_STYLED_H

#include "nn/net.h"

const tensor *styled_layer_norm(net *n, name layer, const tensor *x, const tensor *style);

/* Two convolutions beside a shortcut. With a `pool` layer, it doubles the rows. */
const tensor *styled_block(net *n, name layer, const tensor *x, const tensor *style);

/* Three dilated pairs of convolutions, with snakes. It gives (that + `add`) * `scale`, in which
 * NULL and 0 are left out. */
const tensor *styled_snake_block(net *n, name layer, const tensor *x, const tensor *style,
                                 const tensor *add, float scale);

#endif
