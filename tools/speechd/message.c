/* Clients' SSML is often not well formed, and the server resumes a paused message in the middle of
 * its elements. So the text is scanned here, and never refused. */
#include "message.h"

#include <ctype.h>
#include <string.h>
#include <unicode/utf8.h>

typedef struct {
    const message_source *source;
    message *message;
    FILE *out;
} writing;

/* ---- Characters ------------------------------------------------------------------------------ */

/* Advances past a character. Bytes that make none give a space. */
static UChar32 take_character(const char **text)
{
    int32_t length = 0;
    UChar32 c;
    U8_NEXT((const uint8_t *)*text, length, -1, c);
    *text += length;
    return c < 0 ? ' ' : c;
}

/* take_character() in XML. An ampersand that starts no reference stands for itself. */
static UChar32 take_xml_character(const char **text)
{
    static const char *const entities[] = { "&lt;<", "&gt;>", "&amp;&", "&quot;\"", "&apos;'" };
    const char *start = *text;
    for (size_t i = 0; *start == '&' && i < COUNT_OF(entities); i++) {
        const size_t length = strlen(entities[i]) - 1;
        if (strncmp(start, entities[i], length) != 0) continue;
        *text += length;
        return (uint8_t)entities[i][length];
    }
    if (strncmp(start, "&#", 2) != 0) return take_character(text);
    char *end;
    const bool is_hex = start[2] == 'x';
    const unsigned long c = strtoul(start + 2 + is_hex, &end, is_hex ? 16 : 10);
    if (*end != ';' || c == 0 || c > UCHAR_MAX_VALUE) return take_character(text);
    *text = end + 1;
    return (UChar32)c;
}

static void put_character(const writing *w, UChar32 c)
{
    const bool is_barred = (c < ' ' && c != '\n') || !U_IS_UNICODE_CHAR(c); /* by XML */
    char bytes[U8_MAX_LENGTH + 1] = " ";
    size_t size = 0;
    if (!is_barred) U8_APPEND_UNSAFE(bytes, size, c);
    fputs(c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : bytes, w->out);
}

static void put_name(const writing *w, const char *name)
{
    fputc(' ', w->out);
    while (*name)
        put_character(w, take_character(&name));
    fputc(' ', w->out);
}

static void put_spelled(const writing *w, UChar32 c)
{
    const symbol *known = symbols_find(w->source->symbols, c);
    if (u_isupper(c) && w->source->settings->capitals == CAPITALS_SPOKEN) put_name(w, "capital");
    if (u_isalnum(c)) {
        fputs("<say-as interpret-as=\"characters\">", w->out);
        put_character(w, c);
        fputs("</say-as>", w->out);
    } else if (known) {
        put_name(w, known->name);
    } else {
        char name[128] = "";
        u_charName(c, U_UNICODE_CHAR_NAME, name, sizeof name - 1, &(UErrorCode){ U_ZERO_ERROR });
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower(*letter);
        put_name(w, name);
    }
}

/* The dictionaries' own rules for these cases are patterns. A mark within a number or a word is
 * left to the library below the level "all", and one that ends a clause keeps its pause. */
static void put_sign(const writing *w, UChar32 before, UChar32 c, UChar32 after, symbol_level level)
{
    const bool is_sign = level > LEVEL_NONE && !u_isalnum(c) && !u_isUWhiteSpace(c);
    const symbol *known = is_sign ? symbols_find(w->source->symbols, c) : NULL;
    const bool ends_clause =
        c < 0x80 && strchr(".!?:;", c) && (!after || after == '<' || u_isUWhiteSpace(after));
    const bool is_inner = c == U'’'
                              ? u_isalpha(before) && u_isalpha(after)
                              : (c == '.' || c == ':') && u_isdigit(before) && u_isdigit(after);
    const bool needs_all = is_inner || (c == '.' && ends_clause);
    const bool is_named = known && level >= (needs_all ? LEVEL_ALL : known->level);
    if (is_named) put_name(w, known->name);
    if (!is_named || known->is_kept || ends_clause) put_character(w, c);
}

/* ---- Text ------------------------------------------------------------------------------------ */

/* The end of the tag that starts here, or NULL if there is none. */
static const char *tag_end(const char *text)
{
    if (*text != '<' || !text[1] || (!isalpha((uint8_t)text[1]) && !strchr("/!?", text[1])))
        return NULL;
    const char *end = text + 1 + strcspn(text + 1, "<>");
    return *end == '>' ? end + 1 : NULL;
}

static bool is_tag(const char *tag, const char *name)
{
    tag += 1 + (tag[1] == '/');
    return strncmp(tag, name, strlen(name)) == 0 && !isalnum((uint8_t)tag[strlen(name)]);
}

static void add_mark(const writing *w, const char *tag, const char *end)
{
    const char *quote = tag + strcspn(tag, "\"'>");
    const char *last = memchr(quote + 1, *quote, (size_t)(end - quote - 1));
    if (!last) return;
    index_mark *mark = APPEND(w->message->marks, w->message->mark_count);
    mark->name = allocated(strndup(quote + 1, (size_t)(last - quote - 1)));
    mark->name[strcspn(mark->name, "\n")] = '\0';
    mark->offset = (size_t)ftell(w->out);
}

/* The outer element is the module's own, since the server leaves it out of a resumed message. */
static void put_tag(const writing *w, const char *tag, const char *end)
{
    if (is_tag(tag, "mark"))
        add_mark(w, tag, end);
    else if (w->source->drops_tags || is_tag(tag, "speak") || tag[1] == '?')
        fputc(' ', w->out);
    else
        fwrite(tag, 1, (size_t)(end - tag), w->out);
}

static bool has_word(const char *text)
{
    while (*text) {
        const char *end = tag_end(text);
        if (end)
            text = end;
        else if (u_isalnum(take_xml_character(&text)))
            return true;
    }
    return false;
}

/* A text of signs alone would be silent, so all of them are named. */
static void put_text(const writing *w, const char *text)
{
    const speech_settings *settings = w->source->settings;
    const symbol_level level = has_word(text) ? settings->punctuation : LEVEL_ALL;
    for (UChar32 before = 0; *text;) {
        const char *end = tag_end(text);
        if (end) {
            put_tag(w, text, end);
            text = end;
            continue;
        }
        const UChar32 c = take_xml_character(&text);
        const char *rest = text;
        if (settings->spells && !u_isUWhiteSpace(c)) {
            put_spelled(w, c);
            fputs(", ", w->out);
        } else {
            put_sign(w, before, c, *rest ? take_xml_character(&rest) : 0, level);
        }
        before = c;
    }
}

/* ---- Keys ------------------------------------------------------------------------------------ */

static bool is_one_character(const char *text)
{
    if (*text) take_character(&text);
    return !*text;
}

/* The server also sends a character as its name, such as "space". */
static void put_key(const writing *w, char *name)
{
    if (strncmp(name, "kp-", 3) == 0) {
        put_name(w, "keypad");
        name += 3;
    }
    if (strcmp(name, "space") == 0) name[0] = ' ', name[1] = '\0';
    const char *rest = name;
    if (name[0] == 'f' && isdigit((uint8_t)name[1])) {
        put_spelled(w, 'f');
        put_name(w, name + 1);
    } else if (*name && is_one_character(name)) {
        put_spelled(w, take_character(&rest));
    } else {
        for (char *dash; (dash = strchr(name, '-'));)
            *dash = ' ';
        put_name(w, strcmp(name, "prior") == 0  ? "page up"
                    : strcmp(name, "next") == 0 ? "page down"
                                                : name);
    }
}

/* The full stop gives a lone word the falling end that the voices were trained on. */
static void put_keys(const writing *w, const char *text)
{
    char *names = allocated(strdup(text)), *rest = names;
    const bool has_parts = w->source->kind != MESSAGE_CHARACTER;
    while (rest) {
        put_key(w, strsep(&rest, has_parts && strcmp(rest, "_") != 0 ? "_" : ""));
        fputc(rest ? ' ' : '.', w->out);
    }
    free(names);
    w->message->is_capital = *text && is_one_character(text) && u_isupper(take_character(&text));
}

void message_make(message *m, const message_source *source)
{
    *m = (message){ 0 };
    const writing w = { source, m, allocated(open_memstream(&m->ssml, &m->size)) };
    fputs("<speak>", w.out);
    (source->kind == MESSAGE_TEXT ? put_text : put_keys)(&w, source->text);
    fputs("</speak>", w.out);
    fclose(w.out);
    allocated(m->ssml);
}

void message_free(message *m)
{
    for (size_t i = 0; i < m->mark_count; i++)
        free(m->marks[i].name);
    free(m->marks);
    free(m->ssml);
}
