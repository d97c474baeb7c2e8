import { useEffect, useState } from 'preact/hooks';
import { call, failureOf } from '../api/client';
import type { Query } from '../api/hooks';
import type { ChatSummary } from '../api/types';
import { count, facts, moment } from '../format';
import { go } from '../route';
import { Empty, Group, Row } from '../ui/layout';
import { Answer } from '../ui/notice';
import { Sheet, type Closable } from '../ui/sheet';

type Found = { chats: ChatSummary[] };

const TYPING_MS = 150;

export function HistorySheet({ onClose }: Closable) {
  const [search, setSearch] = useState('');
  const [found, setFound] = useState<Query<Found>>({});
  useEffect(() => {
    let wanted = true;
    const ask = () =>
      call<Found>('GET', `chats?search=${encodeURIComponent(search.trim())}`).then(
        (data) => wanted && setFound({ data }),
        (error) => wanted && setFound({ failure: failureOf(error) }),
      );
    const timer = setTimeout(() => void ask(), search ? TYPING_MS : 0);
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [search]);

  return (
    <Sheet title="Chats" onClose={onClose}>
      <input
        type="search"
        aria-label="Search chats"
        placeholder="Search"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
      <div class="tall">
        <Answer to={found}>
          {({ chats }) =>
            chats.length ? (
              <Group>
                {chats.map(({ id, title, excerpt, updated, message_count }) => (
                  <Row
                    key={id}
                    title={title}
                    detail={excerpt ?? facts(moment(updated), count(message_count, 'message'))}
                    onClick={() => {
                      go(`chat/${id}`);
                      onClose();
                    }}
                  />
                ))}
              </Group>
            ) : (
              <Empty icon="chat" title={search ? 'No chat has that' : 'No chats yet'} />
            )
          }
        </Answer>
      </div>
    </Sheet>
  );
}
