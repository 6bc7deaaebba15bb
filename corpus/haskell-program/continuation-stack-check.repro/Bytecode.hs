{-# LANGUAGE GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fobject-code -fbyte-code-and-object-code -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = (# Int#, Int# #)

produce1 :: Env -> T0
produce1 e =
  case pause e 1# of { _ ->
  (# -7046029254386353131#, 4354685564936845354# #) }

data Box2 = Box2 T0

consume3 :: (Env -> T0) -> Env -> Seen
consume3 k1 e =
  case case byInterrupt e (\e -> case case k1 e of { !r1 ->
        case pause e 5# of { _ ->
        case ballast e of { Ballast m2 m3 _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ (Ballast _ _ _ _)))))))))))))))) ->
        case pause e 4# of { _ ->
        case kept " 5a ba11a57"# (SeeWord8 m2 (SeeLifted peekBox m3 End)) of { _ ->
        r1 } } } } } of { !r6 ->
      case pause e 7# of { _ ->
      Box2 r6 } }) of { Box2 r8 ->
    r8 } of { (# x9, x10 #) ->
  (SeeInt x9 (SeeInt x10 End)) }
