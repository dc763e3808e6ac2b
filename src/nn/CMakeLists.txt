utter_folder(nn
    SOURCES autoencoder.c codec_precision.c converter.c fidelity.c hifigan.c linear.c net.c
            net_conv.c net_layers.c precision.c probe.c rvq.c transformer.c transformer_pass.c
            trial.c univnet.c verdict.c
    USES utter_dsp utter_graph utter_weights)
