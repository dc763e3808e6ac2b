/* espeak-ng finds the clauses but, up to 1.52, does not say what ended them. The mark is read from
 * the text, just behind the place at which it stopped. */
#include "text/phonemes/phonemes.h"

#include "text/phonemes/english.h"
#include "text/phonemes/passage.h"
#include "text/punctuation.h"

#include <string.h>

typedef struct {
    espeak_reader *reader;
    buffer *ipa;
    size_t start;     /* of this text's IPA */
    bool spaced;      /* a space is due before more */
    bool marked;      /* the last clause has its mark */
    bool is_ellipsis; /* and that mark stands for an ellipsis */
} transcript;

static utter_status add_sounds(transcript *t, const char *ipa, size_t size)
{
    if (size == 0) return UTTER_OK;
    if (t->spaced && t->ipa->size > t->start) TRY(buffer_append(t->ipa, " ", 1));
    t->spaced = t->marked = t->is_ellipsis = false;
    return buffer_append(t->ipa, ipa, size);
}

static utter_status add_mark(transcript *t, char mark)
{
    if (!mark || mark == PUNCTUATION_INVERTED || t->marked || t->ipa->size == t->start)
        return UTTER_OK;
    t->spaced = t->marked = true;
    t->is_ellipsis = mark == PUNCTUATION_ELLIPSIS;
    return buffer_append(t->ipa, t->is_ellipsis ? "," : &mark, 1);
}

/* Leaves out changes of language, such as "(fr)". */
static utter_status add_clause(transcript *t, const char *ipa)
{
    for (size_t size; *ipa; ipa += size) {
        size = 1;
        if (*ipa == ' ') {
            t->spaced = true;
        } else if (*ipa == '(') {
            size = strcspn(ipa, ")");
            size += ipa[size] != '\0';
        } else if (strncmp(ipa, "??", 2) == 0) { /* what older versions write for German "ur" */
            TRY(add_sounds(t, "ʊɐ", strlen("ʊɐ")));
            size = 2;
        } else {
            TRY(add_sounds(t, ipa, 1));
        }
    }
    return UTTER_OK;
}

/* Of a run of marks, such as "?!", the first counts. */
static char first_mark(const char *run)
{
    return strncmp(run, "...", 3) == 0 ? PUNCTUATION_ELLIPSIS : punctuation_of(unicode_next(&run));
}

/* The mark with which a stretch of a passage ends, or 0. */
static char final_mark(const char *start, const char *end)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\n'))
        end--;
    const char *run = end;
    for (const char *p = end; p > start && punctuation_of(unicode_previous(&p));)
        run = p;
    return run < end ? first_mark(run) : 0;
}

static utter_status add_passage(transcript *t, const buffer *passage, buffer *restored)
{
    TRY(espeak_read(t->reader, passage));
    const char *start = passage->data;
    for (espeak_clause clause; espeak_next_clause(t->reader, &clause);) {
        const char *end = passage->data + (clause.end ? clause.end : passage->size);
        if (clause.end) unicode_previous(&end);
        TRY(english_restore(t->reader, clause.ipa, restored));
        TRY(add_clause(t, buffer_text(restored)));
        TRY(add_mark(t, final_mark(start, end)));
        if (clause.end) t->spaced = true;
        start = end;
    }
    return UTTER_OK;
}

static utter_status add_passages(transcript *t, const char *text, const char *end)
{
    buffer passage = { 0 }, restored = { 0 };
    utter_status status = UTTER_OK;
    while (status == UTTER_OK && text < end) {
        status = passage_next(&text, end, &passage);
        if (status == UTTER_OK) status = add_passage(t, &passage, &restored);
        if (text < end) t->spaced = true;
    }
    buffer_free(&passage);
    buffer_free(&restored);
    return status;
}

static utter_status add_words(transcript *t, const char *text, const char *end)
{
    buffer legible = { 0 };
    utter_status status = legible_append(t->reader->voice, text, end, &legible);
    if (status == UTTER_OK && legible.size)
        status = add_passages(t, legible.data, legible.data + legible.size);
    buffer_free(&legible);
    return status;
}

static bool is_space(char c)
{
    return c != '\0' && (unsigned char)c <= ' ';
}

/* What stood between "[[" and "]]". */
static utter_status add_given(transcript *t, const char *ipa, const char *end)
{
    while (ipa < end && is_space(*ipa))
        ipa++;
    while (ipa < end && is_space(end[-1]))
        end--;
    return add_sounds(t, ipa, (size_t)(end - ipa));
}

/* espeak-ng would drop or spell out marks that have no word before them. */
static utter_status add_leading_marks(transcript *t, const char **text)
{
    for (const char *p = *text; *p && *p != '['; *text = p) {
        const char mark = first_mark(p);
        const UChar32 c = unicode_next(&p);
        if (!mark && c != ' ' && !is_quote_or_bracket(c)) break;
        if (c == ' ') t->spaced = true;
        TRY(add_mark(t, mark));
    }
    return UTTER_OK;
}

static utter_status add_text(transcript *t, const char *text)
{
    for (const char *open, *close; (open = strstr(text, "[[")) && (close = strstr(open, "]]"));) {
        TRY(add_words(t, text, open));
        if (open > text && is_space(open[-1])) t->spaced = true;
        TRY(add_given(t, open + 2, close));
        text = close + 2;
        if (is_space(*text)) t->spaced = true;
        TRY(add_leading_marks(t, &text));
    }
    return add_words(t, text, text + strlen(text));
}

void phonemes_prepare(void)
{
    espeak_prepare();
}

utter_status phonemes_check_voice(const char *voice)
{
    return espeak_check_voice(voice);
}

utter_status phonemes_from_text(const char *voice, const char *text, buffer *ipa)
{
    espeak_reader reader = { .voice = voice };
    transcript t = { &reader, ipa, .start = ipa->size };
    const utter_status status = add_text(&t, text);
    espeak_reader_close(&reader);
    if (status != UTTER_OK)
        buffer_set_size(ipa, t.start);
    else if (t.is_ellipsis)
        ipa->data[ipa->size - 1] = '.';
    return status;
}

utter_status phonemes_of_each(const char *voice, const buffer *texts, buffer *list)
{
    espeak_reader reader = { voice, .flags = ESPEAK_RUNS_ON };
    utter_status status = UTTER_OK;
    for (const char *text = NULL; status == UTTER_OK && (text = next_name(texts, text));) {
        status = add_text(&(transcript){ &reader, list, .start = list->size }, text);
        if (status == UTTER_OK) status = buffer_append(list, "", 1);
    }
    espeak_reader_close(&reader);
    return status;
}
