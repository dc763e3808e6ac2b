#include "text/normalise/normaliser.h"

#include <stdlib.h>
#include <string.h>

#include "text/normalise/lexicon.h"
#include "text/normalise/tex.h"
#include "text/punctuation.h"

enum { SHORTEST_TITLE_WORD = 4 };

static byte_string written_text(const sentence *s)
{
    return (byte_string){ s->written.data, s->written.size };
}

/* Whether only quotes and brackets follow. */
static bool is_last(const sentence *s, size_t at)
{
    for (const char *p = s->written.data + at; *p;)
        if (!is_quote_or_bracket(unicode_next(&p))) return false;
    return true;
}

/* Says n->words for a range. The stop of "Elm St." may also be the sentence's. */
static utter_status replace(normaliser *n, sentence *s, span range)
{
    const char next = s->written.data[range.end];
    if (strchr(")]", next) || punctuation_of((uint8_t)next)) /* or the text's end */
        while (string_ends_with(buffer_text(&n->words), " "))
            buffer_set_size(&n->words, n->words.size - 1);
    if (s->written.data[range.end - 1] == '.' && is_last(s, range.end) && n->words.size &&
        !string_ends_with(n->words.data, "."))
        TRY(buffer_append(&n->words, ".", 1));
    TRY(sentence_copy(s, range.start));
    TRY(sentence_replace(s, range.end, (byte_string){ n->words.data, n->words.size }));
    buffer_set_size(&n->words, 0);
    return UTTER_OK;
}

/* Rules give an "A" alone only for the letter. `next` follows n->words in the text. */
static utter_status mark_letter_a(normaliser *n, char next)
{
    for (size_t i = 0; n->marks_letter_a && i < n->words.size; i++) {
        const char *p = n->words.data + i;
        if (*p != 'A' || (i && p[-1] != ' ') || (p[1] ? p[1] : next) != ' ') continue;
        TRY(buffer_append(&n->words, "", 1));
        memmove(n->words.data + i + 2, n->words.data + i + 1, n->words.size - i - 2);
        n->words.data[i + 1] = '-';
    }
    return UTTER_OK;
}

static utter_status apply_rules(normaliser *n, sentence *s, span range)
{
    for (size_t at = range.start, end; n->dialect && at < range.end; at = end) {
        TRY(rules_match(n->dialect, NULL, written_text(s), at, range.end, &n->words, &end));
        TRY(mark_letter_a(n, s->written.data[end]));
        if (end > at)
            TRY(replace(n, s, (span){ at, end }));
        else
            end = token_end(written_text(s), at);
    }
    return UTTER_OK;
}

/* An "'s" after phonemes would be read as a letter, so it joins them. */
static utter_status add_possessive(normaliser *n, const sentence *s, size_t *end)
{
    const char *next = s->written.data + *end;
    if (!n->dialect || !string_ends_with(buffer_text(&n->words), "]]") ||
        strncmp(next, "'s", 2) != 0 || u_isalnum((uint8_t)next[2]))
        return UTTER_OK;
    *end += 2;
    buffer_set_size(&n->words, n->words.size - 2);
    const char *last = n->words.data + n->words.size;
    const UChar32 sound = unicode_previous(&last);
    return buffer_printf(&n->words, "%s]]",
                         unicode_among(sound, U"szʃʒ")    ? "ɪz"
                         : unicode_among(sound, U"ptkfθ") ? "s"
                                                          : "z");
}

static utter_status apply_lexicon(normaliser *n, sentence *s, span range)
{
    size_t unread = range.start;
    for (size_t at = range.start, end; n->lexicon && at < range.end; at = end) {
        const char *reading =
            lexicon_find(n->lexicon, (byte_string){ s->written.data, range.end }, at, &end);
        if (!reading || (!n->takes_phonemes && strstr(reading, "[["))) {
            end = at + utf8_length(s->written.data[at]);
            continue;
        }
        TRY(apply_rules(n, s, (span){ unread, at }));
        TRY(buffer_printf(&n->words, "%s", reading));
        if (end + 2 <= range.end) TRY(add_possessive(n, s, &end));
        TRY(replace(n, s, (span){ at, end }));
        unread = end;
    }
    return apply_rules(n, s, (span){ unread, range.end });
}

/* Wikis put the names of pages between "[[" and "]]" too. IPA has a letter or a mark that no title
 * has; failing that, a title has a capital or a digit that starts a word, or a longer word. */
static bool is_wiki_link(byte_string inside)
{
    bool is_title = false;
    size_t letters = 0;
    for (const char *p = inside.data; p < inside.data + inside.size;) {
        const UChar32 c = unicode_next(&p);
        if (letters && !is_title && unicode_among(c, U"AIOQWY")) return false; /* Kokoro's */
        is_title |= letters == 0 && (u_isdigit(c) || (u_isupper(c) && u_isalpha((uint8_t)*p)));
        letters = u_isalpha(c) ? letters + 1 : 0;
        is_title |= letters >= SHORTEST_TITLE_WORD || c == '|';
    }
    return is_title && !has_ipa_symbol(inside);
}

/* Of "[[page|label]]", the label is read. */
static utter_status read_wiki_link(normaliser *n, sentence *s, span link)
{
    const char *text = s->written.data,
               *bar = memchr(text + link.start, '|', link.end - link.start);
    const span label = { bar ? (size_t)(bar + 1 - text) : link.start + 2, link.end - 2 };
    TRY(replace(n, s, (span){ link.start, label.start }));
    TRY(apply_lexicon(n, s, label));
    return replace(n, s, (span){ label.end, link.end });
}

static utter_status read_plainly(normaliser *n, sentence *s, span range)
{
    const char *text = s->written.data;
    for (const char *open, *close;
         (open = memmem(text + range.start, range.end - range.start, "[[", 2)) &&
         (close = memmem(open, (size_t)(text + range.end - open), "]]", 2));) {
        const span brackets = { (size_t)(open - text), (size_t)(close + 2 - text) };
        TRY(apply_lexicon(n, s, (span){ range.start, brackets.start }));
        range.start = brackets.end;
        if (is_wiki_link((byte_string){ open + 2, (size_t)(close - open) - 2 })) {
            TRY(read_wiki_link(n, s, brackets));
        } else {
            TRY(buffer_append(&n->words, open, brackets.end - brackets.start));
            TRY(replace(n, s, brackets));
        }
    }
    return apply_lexicon(n, s, range);
}

/* In a language with no rules, a voice still reads what stands apart one by one. */
static utter_status space_out(byte_string text, buffer *words)
{
    for (const char *p = text.data; p < text.data + text.size;) {
        TRY(unicode_append(words, unicode_next(&p)));
        if (p < text.data + text.size) TRY(buffer_append(words, " ", 1));
    }
    return UTTER_OK;
}

static utter_status read_as(normaliser *n, sentence *s, span range, const char *kind)
{
    const byte_string text = { s->written.data + range.start, range.end - range.start };
    size_t end = 0;
    if (n->dialect)
        TRY(rules_match(n->dialect, kind, text, 0, text.size, &n->words, &end));
    else if (strcmp(kind, "characters") == 0 || strcmp(kind, "digits") == 0)
        TRY(space_out(text, &n->words));
    TRY(mark_letter_a(n, s->written.data[range.end]));
    return n->words.size ? replace(n, s, range) : read_plainly(n, s, range);
}

/* Takes out of n->words what the named list gives for the word before `at`: at their start, or the
 * first time that it comes `anywhere`. */
static void leave_out(normaliser *n, const sentence *s, size_t at, const char *name, bool anywhere)
{
    const char *text = s->written.data;
    if (!n->dialect || !n->words.size || at == 0 || text[at - 1] != ' ') return;
    size_t start = at - 1;
    while (start && text[start - 1] != ' ')
        start--;
    const word_list *list = find_list(n->dialect->book, name, strlen(name));
    const byte_string word = { text + start, at - 1 - start };
    const char *entry = list ? find_key(list->entries, word) : NULL;
    if (!entry) return;
    entry = strchr(entry, '=') + 1;
    const size_t size = strcspn(entry, "|");
    char *found = memmem(n->words.data, n->words.size, entry, size);
    if (!found || (found > n->words.data && (!anywhere || found[-1] != ' '))) return;
    memmove(found, found + size, (size_t)(n->words.data + n->words.size - found) - size);
    buffer_set_size(&n->words, n->words.size - size);
}

/* An English ending after a formula joins its last word, as in "$n$th" and "$1$s". The range grows
 * to hold the ending. */
static utter_status read_formula(normaliser *n, sentence *s, span *range)
{
    const char *text = s->written.data;
    const size_t start = range->end + (text[range->end] == '-');
    const size_t end = start < s->written.size ? token_end(written_text(s), start) : start;
    const byte_string ending = { text + start, end - start };
    const bool is_ordinal = n->dialect && find_key("|st|nd|rd|th", ending);
    const bool is_plural = n->dialect && start == range->end && find_key("|s", ending);
    char *formula = string_printf("%.*s%s", (int)(range->end - range->start), text + range->start,
                                  is_ordinal ? "^{th}" : "");
    if (!formula) return fail_memory();
    const utter_status status =
        tex_words(n->dialect, (byte_string){ formula, strlen(formula) }, &n->words);
    free(formula);
    TRY(status);
    leave_out(n, s, range->start, "said_before_formula", false);
    leave_out(n, s, range->start, "binding", true);
    if (is_plural) TRY(buffer_printf(&n->words, "'s"));
    if (is_ordinal || is_plural) range->end = end;
    TRY(mark_letter_a(n, text[range->end]));
    return replace(n, s, *range);
}

static utter_status read_annotated(normaliser *n, sentence *s, span range, const annotation *m)
{
    if (m->kind == SAY_AS) return read_as(n, s, range, m->value);
    if (m->kind == SAY_PHONEMES && !n->takes_phonemes) return read_plainly(n, s, range);
    if (m != n->last_annotation)
        TRY(buffer_printf(&n->words, m->kind == SAY_ALIAS ? "%s" : "[[%s]]", m->value));
    n->last_annotation = m;
    return replace(n, s, range);
}

utter_status normalise(normaliser *n, sentence *s)
{
    buffer_set_size(&n->words, 0);
    for (span run = { 0 }; run.start < s->written.size; run.start = run.end) {
        const annotation *m = sentence_origin(s, run.start)->annotation;
        while (run.end < s->written.size && sentence_origin(s, run.end)->annotation == m)
            run.end++;
        TRY(!m                   ? read_plainly(n, s, run)
            : m->kind == SAY_TEX ? read_formula(n, s, &run)
                                 : read_annotated(n, s, run, m));
    }
    TRY(sentence_copy(s, s->written.size));
    while (string_ends_with(buffer_text(&s->spoken), " "))
        buffer_set_size(&s->spoken, s->spoken.size - 1);
    return UTTER_OK;
}
