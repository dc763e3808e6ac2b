/* Hugging Face models with the real layout, a few channels and seeded weights, and what
 * transformers computed from them in f32, which reference_stage() reads under the same names.
 *
 * The folder "neox" has GPT-NeoX models with two heads and a context of 160:
 *
 *   parallel    2 layers, heads of 64, rotary 0.25, gelu, 320 rows. Like Pythia's files, it has
 *               flat rotary keys and each layer's old buffers, with a U8 and a BOOL mask.
 *   sequential  2 layers, heads of 80, rotary 1, gelu_fast, 301 rows, base 500, eps 0.01
 *   wide        1 layer, heads of 256, rotary 0.25, gelu, 304 rows, tied, no attention biases
 *
 * They share a tokenizer of 299 ids: <|endoftext|>, <|padding|>, 243 bytes, 50 merges, and runs of
 * 5 down to 2 spaces. With V rows, the stages are:
 *
 *   ids        [150][1]  the start of prose.txt
 *   positions  [12][1]
 *   logits     [12][V]   at those positions
 *   logprobs   [149][1]  of ids[t + 1] at position t, from a softmax over all V rows
 *   prompt     [P][1]    "The ferry left"
 *   greedy     [20][1]   the tokens that follow it: all have text, and each wins by over 0.05
 *
 * The folder "nn" has bare stacks of 2 layers and width 48, with RMSNorm, 4 query and 2 key heads
 * of 32, and SwiGLU of width 80. Their embeddings go unused: the input is [150][48] values of
 * test_random_float() from the seed 11.
 *
 *   qwen3      Qwen3Model: a norm on each query and key head, base 1e6, eps 1e-6
 *   dia        DiaDecoder: unscaled scores, base 1e4, eps 1e-5, and gate and up in one matrix.
 *              3 heads of 32 attend, with no rotation, to [70][40] values from the seed 12.
 *
 *   rows       [12][1]
 *   causal     [12][48]  those rows of the output, after the final norm
 *   full       [12][48]  qwen3 only: every row sees all
 *   window     [12][48]  qwen3 only: row i sees row j if |i - j| <= 20
 *   positions  [150][1]  qwen3 only: they restart at row 90, while the masks go by row
 *
 * The folder "dac" has DacModels:
 *
 *   tiny   44.1 kHz, the real strides (a hop of 512), latents of 64, 9 codebooks of 1024
 *   small  8 kHz, strides of 2 and 6, latents of 12, 2 codebooks of 32
 *
 * Case N, from 0 to 4, is 1, hop - 1, hop, hop + 1 or 12 hop - 7 samples from the seed 21:
 *
 *   latentsN, codesN, restoredN, audioN   what each step makes of the one before
 *   marginsN                              by how much each code's cosine beats the next best
 *   first_three                           restored4 from at most three codebooks
 *
 * The folder "acestep" has latents of 8 channels; acestep/tiny_files.h lays it out as the maker
 * does. Its stereo AutoencoderOobleck models are "vae" (48 kHz, a hop of 480) and "small-vae"
 * (8 kHz, a hop of 4):
 *
 *   latentsN  the mean for 1, hop - 1, hop, hop + 1 or 20 hop - 7 samples: seed 21, scale 1.25
 *   audioN    for 1 or 7 frames from the seed 22
 *
 * Its tokenizers are "tiny" (the real settings) and "small" (none of them; groups of 3, 168 codes).
 * With groups of G, case N is 1, G - 1, G, G + 1 or 70 G + 2 frames: seed 22, scale 2. The silence
 * is [20][8] from the seed 23.
 *
 *   codesN, hintsN  what each step makes of the one before
 *   marginsN        how far the nearest digit is from changing, in steps */
#ifndef UTTER_TESTS_TINY_CHECKPOINT_H
#define UTTER_TESTS_TINY_CHECKPOINT_H

/* Writes config.json, model.safetensors and any tokenizer.json into a folder in the scratch
 * folder, unless that is there already, and returns its path. */
const char *tiny_checkpoint(const char *folder, const char *name);

/* A file in that folder. The path lasts until the program exits. */
const char *tiny_file(const char *folder, const char *name, const char *file);

#endif
