/* Mends what espeak-ng gets wrong in English: homographs, noises such as "Shh", stammers, clipped
 * words, "US" and "IT" in shouted text, and its "roman four" for "IV".
 *
 * espeak-ng reads a clause as a whole, and takes no IPA within one. So a word whose sound is known
 * here becomes a stand-in, a nonsense word that spells the sound's number, and the stand-in's IPA
 * is replaced afterwards. The words around it keep their weak forms, as in "the" before a vowel. */
#ifndef UTTER_PHONEMES_ENGLISH_H
#define UTTER_PHONEMES_ENGLISH_H

#include "text/phonemes/espeak.h"

bool is_english_voice(const char *voice);

/* Rewrites a text that phonemes.h or punctuated.h is to read with this voice, if that is English.
 * IPA in "[[" and "]]" stays as it is. */
utter_status english_respell(const char *voice, buffer *text);

/* Appends the text in a form in which espeak-ng does not fuse words such as "in the". */
utter_status english_keep_words_apart(byte_string text, buffer *out);

/* Replaces `out` with a clause's IPA, in which each stand-in has become its sound. */
utter_status english_restore(const espeak_reader *reader, const char *ipa, buffer *out);

#endif
