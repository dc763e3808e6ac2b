/* Cuts text into sentences as it arrives. The cuts depend on the text and its flushes, never on how
 * the text was divided among writes. */
#ifndef UTTER_SENTENCES_SENTENCES_H
#define UTTER_SENTENCES_SENTENCES_H

#include "text/phonemes/timeline.h"
#include "text/sentences/cutter.h"

typedef struct {
    const char *text; /* valid UTF-8 until the next call; NULL if no piece is ready */
    text_gap gap;
    /* Where the next piece starts in the spoken text, which is all pieces with a byte between them.
     * A model that cuts pieces of its own gives the same count, or 0 for all that it has taken. */
    size_t reach;
} text_piece;

typedef struct splitter splitter;

/* locale is such as "en_US", or "" if unknown. A piece has at most max_length code points;
 * SPLIT_NONE refuses more with UTTER_ELIMIT, in the write that passes the limit. */
utter_status splitter_new(split_mode mode, const char *locale, size_t max_length, splitter **out);
void splitter_free(splitter *s); /* Accepts NULL. */

/* What a splitter does besides cutting. A pointer may be NULL, and must outlive the splitter. */
typedef struct {
    bool spells_out;     /* Prose becomes its spoken form, by the rules for the locale. */
    bool drops_markdown; /* from what is written */
    bool reads_code;     /* Fenced code and <think> are not dropped with those marks. */
    bool takes_phonemes; /* The lexicon and the script may give "[[" and "]]". */
    bool marks_letter_a; /* See normaliser. */
    const utter_lexicon *lexicon;
    timeline *marks; /* gets the sentences and their words */
    int *voice;      /* is set to the script's choice as each piece is taken */
    bool has_dialogue_voice;
    int dialogue_voice; /* takes the place of the first voice in quoted speech */
} reading_style;

/* Before the first write. */
void splitter_set_style(splitter *s, reading_style style);

/* A book folder of version 1 is known only by the hashes of its pieces, and those ended at each "!"
 * or "?" that ICU takes for a sentence's end. Before the first write. */
void splitter_cut_as_version_1(splitter *s);

/* Refuses what is not UTF-8 with UTTER_EFORMAT, naming the line. */
utter_status splitter_write(splitter *s, const char *bytes, size_t size);

/* Ends the sentence at the end of what has been written; with `only_if_final`, only if that looks
 * like a sentence's end. It does nothing for SPLIT_NONE. */
utter_status splitter_flush(splitter *s, bool only_if_final);

/* Marks the end of the text. Fails with UTTER_EEMPTY if it was empty or only white space. */
utter_status splitter_end(splitter *s);

/* Gives the whole text in place of writes, and ends it. The script must outlive the splitter. */
struct script;
void splitter_read_script(splitter *s, const struct script *text);

bool splitter_has_ended(const splitter *s);

/* Whether the pieces from `reach` on may be held back until more text has come. Those before the
 * end, or before a flush that was not `only_if_final`, may not. */
bool splitter_may_wait(const splitter *s, size_t reach);

/* Whether the text so far ends within fenced code or <think>, which is left out. */
bool splitter_lost_its_end(const splitter *s);

/* Takes the next complete piece. Text with nothing to pronounce ("?!", "* * *") gives no piece.
 * Fails with UTTER_ELIMIT on phonemes between "[[" and "]]" that no piece can hold. */
utter_status splitter_next(splitter *s, text_piece *piece);

/* The reach of the last piece that was taken. */
size_t splitter_reach(const splitter *s);

/* Takes the seconds of silence that a script asks for before `reach`; negative if it asks for none.
 * A piece after such a pause has GAP_SECTION, so that no model joins it to the one before. */
float splitter_take_pause(splitter *s, size_t reach);

/* Takes a script's changes of prosody before `reach`, and keeps the last in *p. A piece after one
 * has GAP_SECTION too, and *gap is then set to the text's own. */
void splitter_take_prosody(splitter *s, size_t reach, prosody *p, text_gap *gap);

#endif
