#include "models/tortoise/script.h"

#include <string.h>

#include "text/unicode.h"

#define SPACE "[SPACE]"

/* The ids go to three names, these letters, and then what each merge makes. */
static const char *const NAMES[] = { "[STOP]", "[UNK]", SPACE };
static const char LETTERS[] = "!'(),-./:;?abcdefghijklmnopqrstuvwxyz";
static const char MERGES[] =
    "t h,i n,th e,a n,e r,o u,r e,o n,a t,e d,e n,t o,in g,an d,i s,a s,a l,o r,o f,a r,i t,e s,"
    "h e,s t,l e,o m,s e,b e,a d,o w,l y,c h,w h,th at,y ou,l i,v e,a c,t i,l d,m e,w as,g h,i d,"
    "l l,w i,en t,f or,a y,r o,v er,i c,h er,k e,h is,n o,u t,u n,i r,l o,w e,r i,h a,wi th,gh t,"
    "ou t,i m,i on,al l,a b,on e,n e,g e,ou ld,t er,m o,h ad,c e,s he,g o,s h,u r,a m,s o,p e,"
    "m y,d e,a re,b ut,om e,f r,the r,f e,s u,d o,c on,t e,a in,er e,p o,i f,the y,u s,a g,t r,"
    "n ow,ou n,th is,ha ve,no t,s a,i l,u p,th ing,fr om,a p,h im,ac k,at ion,an t,ou r,o p,"
    "li ke,u st,es s,b o,o k,u l,in d,e x,c om,s ome,the re,er s,c o,re s,m an,ar d,p l,w or,"
    "w ay,ti on,f o,c a,w ere,b y,at e,p ro,t ed,oun d,ow n,w ould,t s,wh at,q u,al ly,i ght,c k,"
    "g r,wh en,v en,c an,ou gh,in e,en d,p er,ou s,o d,id e,k now,t y,ver y,s i,a k,wh o,ab out,"
    "i ll,the m,es t,re d,y e,c ould,on g,you r,the ir,e m,j ust,o ther,in to,an y,wh i,u m,t w,"
    "as t,d er,d id,i e,be en,ac e,in k,it y,b ack,t ing,b r,mo re,a ke,p p,the n,s p,e l,u se,"
    "b l,sa id,o ver,ge t,";

static bool add_token(json_t *vocabulary, const char *text, size_t size)
{
    return json_object_setn_new(vocabulary, text, size,
                                json_integer((json_int_t)json_object_size(vocabulary))) == 0;
}

static bool fill_tree(json_t *added, json_t *vocabulary, json_t *merges)
{
    bool fine = true;
    for (int id = 0; id < (int)COUNT_OF(NAMES); id++)
        fine =
            fine && add_token(vocabulary, NAMES[id], strlen(NAMES[id])) &&
            json_array_append_new(added, json_pack("{siss}", "id", id, "content", NAMES[id])) == 0;
    for (const char *letter = LETTERS; *letter; letter++)
        fine = fine && add_token(vocabulary, letter, 1);
    for (const char *merge = MERGES; fine && *merge; merge = strchr(merge, ',') + 1) {
        const size_t left = strcspn(merge, " "), size = strcspn(merge, ",");
        char joined[16];
        memcpy(joined, merge, left);
        memcpy(joined + left, merge + left + 1, size - left);
        fine = add_token(vocabulary, joined, size - 1) &&
               json_array_append_new(merges, json_stringn(merge, size)) == 0;
    }
    return fine;
}

static utter_status makers_tree(json_t **root)
{
    *root = json_pack("{s[]s{ss}s{sss{}s[]}}", "added_tokens", "pre_tokenizer", "type",
                      "Whitespace", "model", "unk_token", NAMES[1], "vocab", "merges");
    const json_t *model = json_object_get(*root, "model");
    const bool filled =
        *root && fill_tree(json_object_get(*root, "added_tokens"), json_object_get(model, "vocab"),
                           json_object_get(model, "merges"));
    return filled ? UTTER_OK : fail_memory();
}

utter_status tortoise_tokenizer(const json_t *given, const char *path, bpe **out)
{
    json_t *makers = NULL;
    utter_status status = given ? UTTER_OK : makers_tree(&makers);
    if (status == UTTER_OK) status = bpe_of_letters(given ? given : makers, out);
    json_decref(makers);
    if (status == UTTER_OK && bpe_find(*out, SPACE, strlen(SPACE)) < 0)
        status = fail(UTTER_EFORMAT, "it has no token " SPACE "; give a tokenizer for Tortoise");
    return status == UTTER_OK ? status : fail(status, "%s: %s", path, utter_last_error());
}

utter_status tortoise_tokenize(const bpe *tokenizer, byte_string text, buffer *ids)
{
    const int32_t space = bpe_find(tokenizer, SPACE, strlen(SPACE));
    buffer_set_size(ids, 0);
    for (const char *at = text.data, *end = at + text.size; at < end;) {
        const char *gap = memchr(at, ' ', (size_t)(end - at));
        TRY(bpe_encode(tokenizer, at, (size_t)((gap ? gap : end) - at), false, ids));
        if (gap) TRY(buffer_append(ids, &space, sizeof space));
        at = gap ? gap + 1 : end;
    }
    return UTTER_OK;
}

size_t tortoise_first_part(const char *text, size_t most)
{
    const size_t length = strlen(text);
    if (length <= most) return length;

    /* A cut costs its distance from the even share, and more if it is inside a clause or a word. */
    const size_t even = DIV_UP(length, DIV_UP(length, most));
    size_t least_cost = SIZE_MAX, best = 0;
    for (size_t at = utf8_length(*text); at <= most; at += utf8_length(text[at])) {
        const size_t badness = text[at] != ' '                   ? most
                               : strchr(",;:.!?-", text[at - 1]) ? 0
                                                                 : most / 4;
        const size_t cost = badness + MAX(at, even) - MIN(at, even);
        if (cost < least_cost) least_cost = cost, best = at;
    }
    return best;
}
