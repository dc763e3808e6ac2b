utter_folder(nn
    SOURCES autoencoder.c codec_precision.c converter.c hifigan.c linear.c net.c net_conv.c
            net_layers.c precision.c rvq.c transformer.c
            transformer_pass.c univnet.c
    USES utter_graph utter_weights)
