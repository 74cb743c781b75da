import type { ComponentChildren } from 'preact';

interface Props {
  readonly title: string;
  readonly about?: ComponentChildren;
  /** Its buttons. */
  readonly children?: ComponentChildren;
}

export function PageHead({ title, about, children }: Props) {
  return (
    <div class="page-head">
      <div>
        <h1>{title}</h1>
        {about && <p>{about}</p>}
      </div>
      {children}
    </div>
  );
}
